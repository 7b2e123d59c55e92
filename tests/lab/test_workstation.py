"""What a study does with cards and with Slurm, as far as stand-ins for both can show."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import submitit
import torch

import cpc
from cpc import _devices
from cpc._devices import pick_device
from cpc.lab import Method, Recipe
from cpc.lab._studies import _slurm
from cpc.lab._training import _job, _train


def test_the_paper_scale_warns_without_a_card_and_names_devices_and_time(
    table, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    options = {"scale": "paper", "data": table, "seeds": 1, "out": tmp_path}
    options |= {"methods": ["cross-entropy"], "recipe": Recipe(epochs=1)}
    with pytest.warns(RuntimeWarning, match="train on the CPU"):
        cpc.lab.run_study("pairs", **options)
    before_training = capsys.readouterr().err.partition("Training (")[0]
    assert "1 on cpu" in before_training
    assert "minutes" in before_training


def test_a_study_saves_a_short_run_once_and_lets_cudnn_tune(run, table, monkeypatch):
    saved, tuning = [], []
    monkeypatch.setattr(_train, "save_checkpoint", lambda *args: saved.append(args[2]["history"]))

    def loss():
        tuning.append(torch.backends.cudnn.benchmark)
        return torch.nn.CrossEntropyLoss()

    run("quickstart", table, seeds=1, methods=[Method("mine", loss)], recipe=Recipe(epochs=5))
    assert [len(history) for history in saved] == [5]
    assert tuning[-1]
    assert not torch.backends.cudnn.benchmark


def test_a_run_makes_its_card_the_current_one_and_starts_no_other(monkeypatch):
    calls = []
    monkeypatch.setattr(torch.cuda, "_exchange_device", lambda i: calls.append(("start", i)) or 0)
    monkeypatch.setattr(torch.cuda, "_maybe_exchange_device", lambda i: calls.append(("back", i)))
    with _devices.working_on(torch.device("cuda:1")):
        assert calls == [("start", 1)]
    assert calls == [("start", 1), ("back", 0)]


CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]
CUDA_12_6 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]


@pytest.fixture
def cards(monkeypatch):
    def install(capabilities, build, version="13.0"):
        answers = {"is_available": bool(capabilities), "device_count": len(capabilities)}
        for name, answer in (answers | {"get_device_name": "A", "get_arch_list": build}).items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.version, "cuda", version)
        monkeypatch.setattr(torch.version, "hip", None)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)

    return install


@pytest.mark.parametrize(
    ("capability", "build", "remedy"),
    [((7, 0), CUDA_13, r"too old.*CUDA 12\.6"), ((12, 0), CUDA_12_6, "too new.*CUDA 13")],
)
def test_an_unsupported_card_is_passed_over_unless_it_is_asked_for(
    cards, capability, build, remedy
):
    cards([capability], build)
    with pytest.warns(RuntimeWarning, match=f"CPU.*{remedy}"):
        assert pick_device().type == "cpu"
    with pytest.raises(ValueError, match=remedy):
        pick_device("cuda")
    cards([capability, (8, 9)], build)
    assert pick_device() == torch.device("cuda:1")


@pytest.mark.parametrize("capability", [(7, 5), (8, 9), (12, 1), (13, 0)])
def test_a_supported_card_is_the_default(cards, capability):
    cards([capability], CUDA_13)
    assert pick_device().type == "cuda"


@pytest.mark.parametrize(
    ("version", "cause"), [(None, "without CUDA"), ("13.0", "driver is too old")]
)
def test_a_missing_card_is_blamed_on_the_build_or_the_driver(cards, version, cause):
    cards([], [], version)
    with pytest.raises(ValueError, match=cause):
        pick_device("cuda")


def test_running_out_of_memory_in_the_estimate_is_named(table, tmp_path, monkeypatch):
    def no_memory(*args, **options):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(_job, "train", no_memory)
    with pytest.raises(OSError, match="out of memory"):
        cpc.lab.plan_study("pairs", data=table, out=tmp_path, device="cpu", estimate=True)


def test_with_workers_the_parent_takes_no_step_even_to_estimate(table, tmp_path, trained, capsys):
    options = {"data": table, "seeds": 1, "out": tmp_path, "recipe": Recipe(epochs=2)}
    log = tmp_path / "log"

    def callback(run, number, epoch):
        log.write_text(f"{run.method} {number} {epoch.val_nll:.6g}")

    study = cpc.lab.run_study(
        "compare",
        scale="cpu",
        methods=["flsd"],
        device="cpu",
        workers=2,
        callback=callback,
        **options,
    )
    assert "Estimated time" in capsys.readouterr().err
    assert not trained
    assert log.read_text() == f"flsd 2 {study.records[0].history['val_nll'][1]:.6g}"


def test_a_worker_that_cannot_replace_the_cached_images_keeps_its_own(
    run, images, tmp_path, monkeypatch
):
    """Windows refuses to replace a file that another process has open or mapped."""
    options = {"seeds": 1, "methods": ["cross-entropy"]}
    usual, move, load = run("shift", images, **options), Path.replace, np.load

    def refusing(path, target):
        if Path(target).suffix == ".npy":
            raise PermissionError(13, "Access is denied")
        return move(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(np, "load", lambda path, allow_pickle: load(path))  # and never a map
    assert run("shift", images, out=tmp_path / "new", **options).shift_scores.equals(
        usual.shift_scores
    )


class Queued:
    """A Slurm job that passes through the given states, and runs if it ends well."""

    def __init__(self, work, states):
        self.work, self.states, self.cancelled = work, iter(states), False
        self.paths = SimpleNamespace(result_pickle=Path("no-such-file"))

    def done(self):
        self.state = next(self.states)
        return self.state not in ("PENDING", "RUNNING")  # as submitit decides

    def result(self):
        if self.state != "COMPLETED":
            raise submitit.core.utils.UncompletedJobError(self.state)
        self.work()

    def cancel(self, check):
        self.cancelled = True


def test_a_failed_or_suspended_slurm_job_leaves_the_others_alone(run, table, tmp_path, monkeypatch):
    stories = [
        ["OUT_OF_MEMORY"],
        ["CANCELLED by 0"],
        ["SUSPENDED", "SUSPENDED", "RUNNING", "COMPLETED"],
        ["PENDING", "CONFIGURING", "RUNNING", "RUNNING", "COMPLETED"],
    ]
    queue = []

    def map_array(self, function, *arguments):
        for states, *given in zip(stories, *arguments, strict=True):
            queue.append(Queued(lambda given=given: function(*given), states))
        return queue

    monkeypatch.setattr(submitit.SlurmExecutor, "affinity", classmethod(lambda cls: 2))
    monkeypatch.setattr(submitit.SlurmExecutor, "map_array", map_array)
    monkeypatch.setattr(_slurm.time, "sleep", lambda seconds: None)
    with pytest.raises(OSError, match=r"2 of 4 Slurm jobs failed.*OUT_OF_MEMORY"):
        run("quickstart", table, slurm={})
    assert len(list(tmp_path.glob("records/*.json"))) == 2
    assert not any(job.cancelled for job in queue)
