"""A Ray cluster of two workers on loopback. As a script, it runs one `keyout` command there."""

import os
import subprocess
import sys
import time
from pathlib import Path


def run(home, *arguments, script=__file__):
    """Run a script that will call `start`, with `home` as its home and its cache."""
    home.mkdir(parents=True, exist_ok=True)
    # With this file in its home, Ray's head does not ask a cloud's metadata service where it is.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    settings = {
        "HOME": str(home),
        "KEYOUT_CACHE": str(home / "cache"),
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: keep to loopback
    }
    command = [sys.executable, "-P", script, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | settings, timeout=300
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done


def start():
    import ray

    assert (Path.home() / "ray_bootstrap_config.yaml").exists(), "start it through `run`"
    ray.init(
        "local",
        num_cpus=2,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
        object_store_memory=200 << 20,
    )


if __name__ == "__main__":
    from keyout.cli import main

    start()
    began = time.perf_counter()
    main(sys.argv[1:])
    print(time.perf_counter() - began)
