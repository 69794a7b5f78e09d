import subprocess
import sys

import pytest


@pytest.fixture
def serve(tmp_path):
    """Start `keyout serve` on a free port. Gives its process, and the address that it prints."""
    started = []

    def start(*arguments, port=0):
        command = [sys.executable, "-m", "keyout", "serve", "--port", port, *arguments]
        started.append(
            subprocess.Popen(
                list(map(str, command)), cwd=tmp_path, stderr=subprocess.PIPE, text=True
            )
        )
        lines = []
        for line in started[-1].stderr:
            if line.startswith("Open "):
                return started[-1], line.split()[1]
            lines.append(line)
        raise AssertionError("".join(lines))

    yield start
    for process in started:
        process.kill()
        process.communicate()
