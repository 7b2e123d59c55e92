import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax

import cpc
from cpc.datasets._outline import Outline
from cpc.lab import load_study, plan_study
from cpc.lab._results._records import Store
from cpc.lab._studies._designs import STUDIES
from cpc.lab._studies._index import Request
from cpc.lab._studies._plan import Plan
from cpc.lab._training import _job
from cpc.lab._training._built_in import METHODS

FIXTURES = Path(__file__).parents[1] / "fixtures"


def plan_of(study, scale, data, **choices):
    return Plan(Request(study, scale, data, **choices), Outline.of(data), Store(Path("nowhere")))


def predictions(study, record):
    with np.load(study.out / "predictions" / f"{record.run.key}.npz") as file:
        return softmax(file["logits"].astype(float), axis=1), file["labels"]


def test_records_hold_the_scores_of_the_saved_predictions(run, table):
    study = run("quickstart", table, save_predictions=True)
    for record, row in zip(study.records, study.scores.query("~scaled").itertuples(), strict=True):
        probs, labels = predictions(study, record)
        np.testing.assert_array_equal(labels, table.test_y)
        assert row.accuracy == pytest.approx((probs.argmax(1) == labels).mean())
        assert row.nll == pytest.approx(-np.log(probs[np.arange(200), labels]).mean(), rel=1e-5)
        assert row.ece == pytest.approx(cpc.metrics.ece(probs, labels), rel=1e-5)
    ece = 100 * study.scores.query("~scaled and method == 'cpc'").ece
    assert study.table().loc["CPC", "ECE %"] == f"{ece.mean():.1f} ± {ece.std():.1f}"
    assert len(study.figure().axes) == 2


def test_finished_runs_are_skipped_and_shared_between_studies(run, table, trained):
    pairs = run("pairs", table)
    assert len(trained) == len(set(trained)) == 4 + 3 * 2 - 1  # the winner is CPC's first seed
    trained.clear()
    assert run("pairs", table) == pairs
    assert plan_study("pairs", data=table, out=pairs.out).done.all()
    assert not trained
    examples = run("examples", table)
    shared = {record.run.key for record in pairs.records}
    assert shared < {record.run.key for record in examples.records}
    assert not shared & set(trained)
    assert load_study("examples", data="table", out=pairs.out) == examples
    assert len(examples.figure().axes) == 6


def test_changed_data_or_settings_never_reuse_a_record(run, table, tiny):
    def keys(data):
        return {record.run.key for record in run("quickstart", data, seeds=1).records}

    first, nudged = keys(table), table.test_x.copy()
    nudged[0, 0] += 1
    assert keys(replace(table, name="renamed")) == first
    assert not keys(replace(table, test_x=nudged)) & first
    tiny(weight_decay=0)
    assert not keys(table) & first


def test_nothing_is_tuned_on_the_test_rows(run, table):
    first = run("pairs", table, seeds=1)
    second = run("pairs", replace(table, test_y=np.roll(table.test_y, 1)), seeds=1)
    for a, b in zip(first.records, second.records, strict=True):
        assert (a.run.strength, a.temperature) == (b.run.strength, b.temperature)
        assert a.history == b.history
        assert a.scores["test"] != b.scores["test"]
    eligible = first.search[first.search.accuracy >= first.search.accuracy.max() - 0.02]
    assert first.search.query("chosen").ece.item() == eligible.ece.min()


def test_an_ensemble_averages_its_members_even_after_the_cache_is_lost(run, table):
    run("pairs", table, seeds=3)
    study = run("ensembles", table, seeds=3, save_predictions=True)
    *members, ensemble = (record for record in study.records if record.run.method == "cpc")
    mean = np.mean([predictions(study, member)[0] for member in members], axis=0)
    assert ensemble.run.seeds == (0, 1, 2)
    np.testing.assert_allclose(predictions(study, ensemble)[0], mean, atol=1e-6)
    shutil.rmtree(study.out / "cache")
    (study.out / "records" / f"{ensemble.run.key}.json").unlink()
    again = run("ensembles", table, seeds=3)
    pd.testing.assert_frame_equal(again.scores, study.scores, atol=1e-3)
    assert len(again.figure().axes) == 6


def test_every_method_is_scored_on_every_corruption(run, images):
    study = run("shift", images, seeds=1)
    assert study.search.groupby("method").size().tolist() == [4] * 5
    sizes = study.shift_scores.query("severity > 0").groupby(["method", "scaled"]).size()
    assert sizes.tolist() == [5 * len(cpc.datasets.CORRUPTIONS)] * 14
    assert study.scores.query("~scaled").nll.nunique() == 7
    assert "generated corruptions" in str(study)
    assert "CIFAR" not in str(study)
    study.figure().canvas.draw()  # the data set's name would fail as mathematics


def test_scoring_a_network_again_keeps_the_hardware_that_trained_it(run, images, monkeypatch):
    trained_on = run("pairs", images, seeds=1, network="mlp").records[0].provenance
    monkeypatch.setattr(_job, "device_name", lambda device: "another processor")
    first, _, _, second, *_ = run("ensembles", images, seeds=3).records
    assert first.shift
    assert first.provenance == trained_on
    assert second.provenance["hardware"] == "another processor"


def test_the_gallery_shows_class_names_as_text(run, images):
    study = run("pairs", images, seeds=1)
    gallery = study.gallery(images)
    gallery.canvas.draw()
    titles = {ax.get_title() for ax in gallery.axes if ax.images}
    assert titles
    assert titles <= set(images.classes)
    with pytest.raises(ValueError, match="needs the study's images"):
        study.gallery("fashion")
    with pytest.raises(ValueError, match="pass their path as data"):
        study.gallery()


def test_classes_are_varied_at_one_training_size(run, table):
    scores = run("classes", table, seeds=1).scores
    assert sorted(set(scores.n_classes)) == [2, 3, 4, 5]
    assert scores.n_train.nunique() == 1


def test_diverged_runs_are_recorded_and_the_study_goes_on(run, table, tiny):
    tiny(learning_rate=1e12)
    study = run("ensembles", table, seeds=3)
    assert [record.status for record in study.records] == ["diverged"] * 12
    assert "diverged" in str(study)


def test_a_damaged_record_is_redone_and_a_newer_one_refused(run, table, trained):
    study = run("quickstart", table, seeds=1)
    path = study.out / "records" / f"{study.records[0].run.key}.json"
    path.write_text(path.read_text()[:100])
    trained.clear()
    with pytest.raises(ValueError, match="damaged"):
        load_study("quickstart", data="table", out=study.out)
    with pytest.warns(UserWarning, match="damaged"):
        pd.testing.assert_frame_equal(run("quickstart", table, seeds=1).scores, study.scores)
    assert trained == [path.stem]
    path.write_text('{"version": 4}')
    with pytest.raises(ValueError, match="upgrade cpc"):
        run("quickstart", table, seeds=1)


def test_a_study_loads_with_the_data_argument_that_ran_it(run, table, tmp_path, monkeypatch):
    study = run("quickstart", table, seeds=1)
    assert load_study("quickstart", data=table, out=tmp_path) == study
    (tmp_path / "table").mkdir()
    monkeypatch.chdir(tmp_path / "table")
    assert load_study("quickstart", data=".", out=tmp_path) == study
    with pytest.raises(ValueError, match=r"--data 'my photos' --network vgg13`"):
        load_study("pairs", data="my photos", network="vgg13", out=tmp_path)


def test_a_full_gpu_is_named_and_not_recorded_as_a_result(run, table, tmp_path, monkeypatch):
    def no_memory(*args, **options):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(_job, "train", no_memory)
    with pytest.raises(OSError, match=r"out of memory.*fewer workers"):
        run("quickstart", table, seeds=1)
    assert not (tmp_path / "records").exists()


def is_part_of(stored, read):
    if isinstance(stored, dict):
        return all(is_part_of(value, read[key]) for key, value in stored.items())
    return stored == read


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_study_opens_whole_and_counts_as_finished(version):
    folder = FIXTURES / f"study-v{version}"
    study = load_study("quickstart", out=folder)
    assert len(study.records) == 2
    for record in study.records:
        stored = json.loads((folder / "records" / f"{record.run.key}.json").read_text())
        assert is_part_of(stored, json.loads(json.dumps({"version": version, **asdict(record)})))
    assert plan_study("quickstart", seeds=1, out=folder).done.all()
    assert ("ECE % repaired" in study.table()) == (version > 1)
    assert len(study.repaired_scores) == 2 * (version > 1)


def test_old_and_new_records_share_a_study(run, tmp_path, monkeypatch):
    monkeypatch.undo()  # the real quickstart
    shutil.copytree(FIXTURES / "study-v1", tmp_path, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in tmp_path.glob("records/*")}
    mine = cpc.lab.Method("brief", recipe=lambda recipe, _: replace(recipe, epochs=1))
    study = run("quickstart", "letter", seeds=1, methods=["cpc", mine])
    assert {path: path.read_bytes() for path in before} == before
    assert study.repaired_scores.method.tolist() == ["brief"]
    assert "ECE % repaired" not in study.table()
    assert set(load_study("quickstart", out=tmp_path).scores.method) == {"cross-entropy", "cpc"}


def test_the_repair_is_fitted_on_validation_rows_and_scored_clean_and_shifted(run, images):
    study = run("shift", images, seeds=1, methods=["cross-entropy"], save_predictions=True)
    (record,) = study.records
    (cached,) = study.out.glob("cache/*generated*.npz")
    split = images.split(n_train=record.run.n_train, n_val=record.run.n_val)
    with np.load(cached) as logits:
        fit = cpc.posthoc.fit_calibrator(logits["validation"], split.val_y)
        nll = cpc.metrics.nll(fit.apply(logits["test"]), split.test_y)
    (row,) = study.repaired_scores.itertuples()
    assert (row.repair, row.nll) == (fit.method, pytest.approx(nll, rel=1e-4))
    assert len(study.repaired_shift_scores) == len(study.shift_scores) / 2 == 51
    assert "NLL repaired" in study.table(shifted=True)


def test_data_sets_with_one_name_keep_their_own_results(run, table, tmp_path):
    paths, studies = [tmp_path / folder / "data.npz" for folder in "ab"], []
    for scale, path in enumerate(paths, start=1):
        path.parent.mkdir()
        np.savez(path, x=table.train_x**scale, y=table.train_y)
    studies.append(run("quickstart", paths[0], seeds=1))
    with pytest.raises(ValueError, match="other data"):
        load_study("quickstart", data=paths[1], out=tmp_path)
    studies.append(run("quickstart", paths[1], seeds=1))
    assert studies[0].stem != studies[1].stem
    assert [load_study("quickstart", data=path, out=tmp_path) for path in paths] == studies
    with pytest.raises(ValueError, match="say which, with data"):
        load_study("quickstart", data="data", out=tmp_path)


def test_runs_are_compared_only_on_the_corruptions_that_they_share(run, images):
    study = run("shift", images, seeds=1, methods=["cross-entropy", "self-tuning"])
    older, newer = study.records
    scores = [row for row in older.shift["scores"] if row["corruption"] != "jpeg_compression"]
    mixed = replace(study, records=(replace(older, shift=older.shift | {"scores": scores}), newer))
    assert mixed.shift_scores.groupby("method").size().tolist() == [2 * 46] * 2


def test_the_estimate_counts_each_remaining_network_once(tiny, table, tmp_path):
    plan = plan_study("pairs", data=table, out=tmp_path / "new", estimate=True, device="cpu")
    assert (plan.hours > 0).sum() == 4 + 3 * 2 - 1
    assert not (tmp_path / "new").exists()


def test_the_estimate_counts_an_ensembles_members_whose_checkpoints_are_gone(run, table):
    out = run("pairs", table, seeds=3).out
    assert (
        plan_study(
            "ensembles", data=table, seeds=3, out=out, estimate=True, device="cpu"
        ).hours.sum()
        == 0
    )
    shutil.rmtree(out / "cache")
    plan = plan_study("ensembles", data=table, seeds=3, out=out, estimate=True, device="cpu")
    assert plan.query("stage == 'train'").done.all()
    assert plan.query("hours > 0").stage.tolist() == ["train"] * 9


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("pears", {}, "no study 'pears'"),
        ("pairs", {"scale": "huge"}, "no scale 'huge'"),
        ("quickstart", {"scale": "paper"}, "only the quick scale"),
        ("shift", {}, "needs images"),
        ("pairs", {"network": "vgg19"}, "needs images"),
        ("ensembles", {"seeds": 2}, "seeds"),
        ("pairs", {"workers": 0}, "workers"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(
    run, table, tmp_path, study, options, message
):
    with pytest.raises(ValueError, match=message):
        run(study, table, **options)
    assert not list(tmp_path.iterdir())


def test_the_paper_scale_is_the_papers(images):
    scales = {name: each["paper"] for name, each in STUDIES.items() if "paper" in each}
    networks = {study: scale.network for study, scale in scales.items()}
    assert networks["pairs"] == "resnet101"
    assert networks["classes"] == networks["examples"] == networks["ensembles"] == "vgg19"
    for scale in scales.values():
        assert (scale.recipe.epochs, scale.recipe.batch_size, scale.seeds) == (200, 256, 5)
        assert "scaled-cross-entropy" in scale.methods
    plan = plan_of("shift", "paper", replace(images, name="cifar10"))
    assert ("jpeg_compression", 5) in plan.shift.conditions
    losses = [plan.methods["cpc"].loss(c) for c in plan.methods["cpc"].candidates]
    for weight in ("lambda_ce", "lambda_bdc", "lambda_bec"):
        assert len({getattr(loss, weight) for loss in losses}) > 1


def test_a_grid_is_widened_only_on_the_data_that_needed_it(images):
    def rates(name):
        return plan_of("shift", "long", replace(images, name=name)).methods["mc-dropout"].candidates

    assert rates("mine") == METHODS["mc-dropout"].candidates
    assert set(rates("cifar10")) > set(rates("mine"))


def test_the_long_scale_gives_few_rows_more_epochs(images):
    runs = [job.run for job in plan_of("examples", "long", images).stages()["train"]]
    assert all(r.recipe.epochs * r.recipe.steps_in_epoch(r.n_train) >= 2300 for r in runs)


@pytest.mark.parametrize(
    ("network", "method"),
    [
        *(("vgg13", method) for method in METHODS),
        *((network, "cpc") for network in ("six-layer", "vgg19", "resnet34", "resnet101")),
    ],
)
def test_the_paper_scale_takes_real_steps(images, network, method):
    plan = plan_of("shift", "paper", images, methods=[method], network=network)
    job = next(job for jobs in plan.stages().values() for job in jobs)
    split = images.split(n_train=8, n_val=4)
    model, loss, recipe = job.build(split)
    first_layer = next(model.parameters()).detach().clone()
    brief = replace(recipe, epochs=1, epoch_steps=2, batch_size=4, learning_rate=1e-4)
    (epoch,) = cpc.lab.train(model, loss, split, recipe=brief, device="cpu")
    assert 0 < epoch.loss < np.inf
    assert (next(model.parameters()).cpu() != first_layer).any()


def test_a_data_file_that_cannot_be_read_is_no_match(run, table, tmp_path):
    path = tmp_path / "data.npz"
    np.savez(path, x=table.train_x, y=table.train_y)
    study = run("quickstart", path, seeds=1)
    path.write_bytes(b"something else")
    with pytest.raises(ValueError, match=r"data\.npz"):
        load_study("quickstart", data=path, out=tmp_path)
    path.unlink()
    assert load_study("quickstart", data=path, out=tmp_path) == study


def test_a_plot_shows_the_means_over_seeds_of_the_kind_asked_for(run, table):
    study = run("examples", table)
    ax = study.plot("nll", methods=["cpc"])
    assert study.plot("nll", kind="repaired", methods=["cpc"], ax=ax) is ax
    scores = study.scores.query("~scaled"), study.repaired_scores
    for bars, rows in zip(ax.containers, scores, strict=True):
        means = rows.query("method == 'cpc'").groupby("n_train").nll.mean()
        np.testing.assert_allclose(bars[0].get_xydata(), means.reset_index())
    assert [text.get_text() for text in ax.get_legend().texts] == ["CPC", "CPC + repair"]
    for wrong in ({"score": "auc"}, {"kind": "tempered"}, {"methods": "cpc"}, {"methods": []}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            study.plot(**wrong)
    with pytest.raises(ValueError, match="figure"):
        run("pairs", table).plot()
