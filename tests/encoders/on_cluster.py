"""Identify twice on a local Ray cluster of two workers, killing one midway the first time."""

import json
import signal
import sys
from contextlib import suppress

import psutil
import ray

import keyout
from keyout.encoders import cluster

sent, killed, real = [], [], cluster._run


def run_and_kill(library, encoders, sources):
    sent.append(len(sources))
    for number, photo in enumerate(real(library, encoders, sources)):
        if number == 40:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if not killed and "_Worker" in "".join(process.cmdline()):
                        process.send_signal(signal.SIGKILL)
                        killed.append(process)
        yield photo


def run(library, encoders, sources):
    return run_and_kill(library, encoders, sources) if sources else iter(sent.append(0) or ())


cluster._run = run
ray.init(
    "local",
    num_cpus=2,
    include_dashboard=False,
    _node_ip_address="127.0.0.1",
    object_store_memory=200 << 20,
)
for _ in range(2):
    answers = keyout.identify(sys.argv[1], sys.argv[2], ray="auto")
print(
    json.dumps(
        {"answers": answers.select("answer", "known_p").rows(), "killed": len(killed), "sent": sent}
    )
)
