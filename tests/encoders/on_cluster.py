"""On a Ray cluster: identify twice, killing a worker midway the first time; then train."""

import json
import signal
import sys
from contextlib import suppress

import psutil

import keyout
from keyout.encoders import cluster
from keyout.model.file import model_hash
from tests.cluster import start

model, photos, table, backbone = sys.argv[1:]
sent, killed, real = [], [], cluster._run


def run_and_kill(library, encoders, sources):
    for number, photo in enumerate(real(library, encoders, sources)):
        if number == 40:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if not killed and "_Worker" in "".join(process.cmdline()):
                        process.send_signal(signal.SIGKILL)
                        killed.append(process)
        yield photo


def run(library, encoders, sources):
    sent.append(len(sources))
    return run_and_kill(library, encoders, sources)


cluster._run = run
start()
for _ in range(2):
    answers = keyout.identify(model, photos, ray="auto").select("answer", "known_p").rows()
trained = model_hash(keyout.train(table, backbone=backbone, folds=3, ray="auto").bundle)
print(json.dumps({"answers": answers, "killed": len(killed), "sent": sent, "model": trained}))
