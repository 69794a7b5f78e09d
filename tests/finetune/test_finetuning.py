import json
import socket
import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
import torch

import keyout
from keyout.api.train import report_path
from keyout.encoders.backbones import rebuild
from keyout.finetune import device, loop, tuner
from keyout.finetune.run import TunedNetwork
from keyout.finetune.split import SplitBackbone
from keyout.tasks.classification.calibration import Calibrator


@pytest.fixture
def tuned(squares, quick, tmp_path, monkeypatch):
    """Tunes, each time from an empty cache of checkpoints, and stops short of compiling."""
    found = []

    class Done(Exception):
        pass

    def stop(network):
        found.append(network)
        raise Done

    def run(fresh=True, data=squares, **options):
        if fresh:
            keyout.encoders.cache.remove(keyout.encoders.cache.cache_folder() / "tuning")
        settings = (
            quick | {"finetune": True, "epochs": 3, "blocks": 1, "fall_back": False} | options
        )
        with monkeypatch.context() as patch, pytest.raises(Done):  # noqa: PT012
            patch.setattr(TunedNetwork, "compile", stop)
            keyout.train(data, **settings)
        return found[-1]

    return run


def same_weights(one, other):
    one, other = map(safetensors.numpy.load, (one, other))
    return one.keys() == other.keys() and all(
        np.allclose(one[n], other[n], atol=2e-4)
        for n in one
        if "key.bias" not in n and "k_proj.bias" not in n
    )


def test_a_network_from_scratch_learns_and_is_an_ordinary_model(
    squares, new_squares, tmp_path, monkeypatch
):
    seen, out_of_fold = [], []
    real, tried = tuner.tune, Calibrator.__call__
    monkeypatch.setattr(
        "keyout.pipeline.finetuning.tune",
        lambda r, work, *rest: seen.append(work) or real(r, work, *rest),
    )
    monkeypatch.setattr(
        Calibrator, "__call__", lambda *given: out_of_fold.append(tried(*given)) or out_of_fold[-1]
    )
    path = tmp_path / "cnn.keyout"
    options = {"backbone": "cnn", "size": 32, "epochs": 8, "batch": 8, "fall_back": False}
    keyout.train(squares, output=path, finetune=True, folds=3, **options)

    model = keyout.load(path)
    epochs = model.estimate["finetune"]["curves"][0]["epochs"]
    assert min(own["validation_loss"] for own in epochs) < epochs[0]["validation_loss"] / 3
    assert keyout.evaluate(model, new_squares)["accuracy"]["species"] > 0.9
    assert "The loss of cnn" in report_path(path).read_text()
    assert keyout.export(model, tmp_path / "export")["checked"]

    # The promise rests on photos that tuning never saw, and its unseen species on whole species.
    used = np.concatenate([seen[0].training_rows, seen[0].validation_rows])
    rows, known = out_of_fold[0].cases.row, out_of_fold[0].out_of_fold.known
    assert known.any()
    assert not set(rows) & set(used)
    assert len(unseen := set(squares["species"][rows[~known]])) == 2
    assert not unseen & set(squares["species"][used])

    (encoder,) = model.bundle.encoders
    pixels = np.full((1, 32, 32, 3), 90, np.uint8)
    again = rebuild(encoder)(torch.from_numpy(pixels)).detach().numpy()
    np.testing.assert_allclose(again, encoder.session({"pixels": pixels})["embedding"], atol=1e-4)


def test_a_rerun_of_a_finished_run_looks_at_no_photo_again(tuned, monkeypatch):
    first = tuned(epochs=1)
    monkeypatch.delattr("keyout.finetune.run.Views")
    again = tuned(fresh=False, epochs=1)
    assert (again.weights, again.history) == (first.weights, first.history)
    assert np.array_equal(again.tuned, first.tuned)


def test_after_an_interruption_the_same_call_ends_where_an_unbroken_one_does(tuned, monkeypatch):
    unbroken, steps, update = tuned(batch=8), [], loop.Loop._update
    monkeypatch.setattr(loop, "_SAVE_EVERY_STEPS", 2)

    def counted(self, progress):
        steps.append(progress)
        if len(steps) == 12:
            raise KeyboardInterrupt
        update(self, progress)

    monkeypatch.setattr(loop.Loop, "_update", counted)
    with pytest.raises(KeyboardInterrupt):
        tuned(batch=8)
    assert tuned(fresh=False, batch=8).weights == unbroken.weights
    assert steps[12] > 1 / 3


def test_running_out_of_memory_takes_smaller_pieces_to_the_same_result(tuned, monkeypatch, capsys):
    tuned = partial(tuned, precision="fp32")
    roomy, tail = tuned(), SplitBackbone.tail

    def cramped(self, activations):
        if len(activations) > 5 and torch.is_grad_enabled():
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return tail(self, activations)

    monkeypatch.setattr(SplitBackbone, "tail", cramped)
    assert same_weights(tuned().weights, roomy.weights)
    assert "Going on with 4 photos" in capsys.readouterr().err
    assert not same_weights(tuned(rate=1e-2).weights, roomy.weights)


def test_a_processor_with_bfloat16_learns_what_one_without_does(tuned, monkeypatch):
    monkeypatch.setattr(device, "_has_bf16", lambda _: True)
    mixed, exact = tuned(), tuned(precision="fp32")
    learnt = np.linalg.norm(exact.tuned - exact.frozen)
    assert 0 < np.linalg.norm(mixed.tuned - exact.tuned) < learnt / 5


def test_a_diverging_loss_stops_with_its_cause_and_a_good_checkpoint(tuned, squares):
    sized = squares.with_columns(size=pl.int_range(pl.len()) % 6)
    with pytest.raises(keyout.KeyoutError, match=r"diverged.*rate of 1000") as error:
        tuned(data=sized, traits="size", optimiser="sgd", rate=1000)
    kept = safetensors.numpy.load_file(str(error.value).rpartition(" is ")[2][:-1])
    assert all(np.isfinite(values).all() for values in kept.values())


def test_the_frozen_backbone_is_kept_unless_tuning_beats_it(squares, quick):
    flagged = squares.with_columns(red=(pl.col("genus") == "Rubra").cast(pl.Int8))
    options = {
        "epochs": 1,
        "rate": 1e-8,
        "networks": "each",
        "augment": "full",
        "sampler": "balanced",
    }
    model = keyout.train(
        flagged, traits="red", finetune=True, outputs="softmax", **options, **quick
    )
    figures = model.estimate["finetune"]
    assert "the frozen backbone is kept" in figures["verdict"]
    assert [own["name"].split(" for ")[1] for own in figures["curves"]] == [
        "genus",
        "species",
        "traits",
    ]
    assert not model.bundle.encoders[0].spec.tuned
    assert model.estimate["ranks"]["species"]["tested"] == len(squares)


def test_two_processes_train_the_network_that_one_does(tuned, squares, quick, tmp_path):
    alone = tuned(precision="fp32")
    keyout.encoders.cache.remove(keyout.encoders.cache.cache_folder() / "tuning")
    squares.write_csv(tmp_path / "t.csv")
    (tmp_path / "c.toml").write_text(
        'epochs = 3\nblocks = 1\nfall_back = false\nfolds = 3\nprecision = "fp32"'
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    train = ["-m", "keyout", "train", "t.csv", "--finetune", "--config=c.toml", "--json"]
    command = [sys.executable, *launch, *train, "--backbone", quick["backbone"]]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["finetune"]["kept"]
    assert same_weights(
        keyout.load(tmp_path / "model.keyout").bundle.encoders[0].weights, alone.weights
    )


def test_a_network_from_scratch_is_refused_without_tuning(squares):
    with pytest.raises(keyout.KeyoutError, match="Add --finetune"):
        keyout.train(squares, backbone="dnn")
