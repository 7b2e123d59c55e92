"""What ``cpc report`` writes, what it refuses to replace, and the commands that it advises."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from cpc.posthoc import Calibrator

FIXTURES = Path(__file__).parents[1] / "fixtures"
OUTPUTS = [("--html", "index.html"), ("--save-repair", "config.json")]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("risk,label\n" + "0.2,1\n0.2,0\n0.7,1\n0.7,0\n" * 5)


def save_risks(name, shift=0.0, rows=4000, seed=0, **more):
    rng = np.random.default_rng(seed)
    odds = rng.normal(-2, 1.5, rows)
    frame = pd.DataFrame(
        {"risk": expit(odds + shift), "label": 1 * (rng.random(rows) < expit(odds))}
    )
    frame.assign(**more).to_csv(name, index=False)
    return expit(odds)


def command_in(text):
    return shlex.split(re.search("`cpc (.*?)`", text)[1])


@pytest.mark.parametrize(("option", "name"), OUTPUTS)
@pytest.mark.parametrize(
    "theirs", ["<!DOCTYPE html><title>Calibration of mine</title>", '{"version": 1}', "\0"]
)
def test_a_file_that_is_not_ours_needs_force(cpc_command, option, name, theirs):
    Path(name).write_text(theirs)
    refused = cpc_command("report", "a.csv", option, name)
    assert (refused.status, Path(name).read_text()) == (2, theirs)
    assert "--force" in refused.err
    assert cpc_command("report", "a.csv", option, f"new/../{name}").status == 2
    assert cpc_command("report", "a.csv", option, name, "--force").status == 0
    assert Path(name).read_text(encoding="utf-8") != theirs
    assert cpc_command("report", "a.csv", option, name).status == 0
    other = next(each for each, _ in OUTPUTS if each != option)
    assert cpc_command("report", "a.csv", other, name).status == 2


@pytest.mark.parametrize(
    ("option", "name"),
    [("--html", "report-page-v1.html"), ("--save-repair", "report-repair-v1.json")],
)
def test_the_outputs_of_the_first_release_are_ours(cpc_command, option, name):
    shutil.copy(FIXTURES / name, name)
    assert cpc_command("report", "a.csv", option, name).status == 0
    assert Path(name).read_bytes() != (FIXTURES / name).read_bytes()


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_force_never_allows_one_file_twice_or_an_input(cpc_command, tmp_path):
    Path("here").symlink_to(".")
    Path("link").symlink_to("out")
    Path("soft.html").symlink_to("a.csv")
    Path("hard.html").hardlink_to("a.csv")
    before, files = Path("a.csv").read_text(), set(Path().iterdir())
    for again in ("out", "./out", tmp_path / "out", "new/../out", "here/out", "link"):
        both = "--html", "out", "--save-repair", again
        assert cpc_command("report", "a.csv", *both, "--force").status == 2
    for option, _ in OUTPUTS:
        for target in ("a.csv", "here/a.csv", "new/../a.csv", "soft.html", "hard.html", "here"):
            assert cpc_command("report", "a.csv", option, target, "--force").status == 2
    assert (Path("a.csv").read_text(), set(Path().iterdir())) == (before, files)


def test_check_fails_on_a_large_fault_or_a_worse_model(cpc_command):
    for name, shift in [("good.csv", 0), ("off.csv", 0.2), ("bad.csv", 1.5)]:
        save_risks(name, shift, rows=20_000)
    assert cpc_command("report", "bad.csv").status == 0
    failed = cpc_command("report", "bad.csv", "--check", "--json")
    assert (failed.status, json.loads(failed.out)["passes"]) == (1, False)
    assert cpc_command("report", "off.csv", "--check").status == 0
    assert cpc_command("report", "off.csv", "--check", "--against", "good.csv").status == 1
    assert cpc_command("report", "off.csv", "--check", "--against", "bad.csv").status == 0
    assert cpc_command("report", "absent.csv", "--check").status == 2


def test_check_compares_top_1_files(cpc_command):
    for name, right in [("better.csv", 16), ("worse.csv", 14)]:
        top = {"correct": 1 * (np.arange(4000) % 20 < right), "confidence": right / 20}
        pd.DataFrame(top).to_csv(name, index=False)
    assert cpc_command("report", "worse.csv", "--check", "--against", "better.csv").status == 1
    assert cpc_command("report", "better.csv", "--check", "--against", "worse.csv").status == 0


def test_the_second_model_has_its_own_command(cpc_command, report_json, simulate, tmp_path):
    model, names = simulate(2000), np.array(["cat", "dog", "owl"])
    second = tmp_path / "second model.csv"
    for path, scores in [("first.csv", softmax(model.logits / 3, 1)), (second, 3 * model.logits)]:
        pd.DataFrame(scores, columns=names).assign(pet=names[model.labels]).to_csv(
            path, index=False
        )
    options = "--label", "pet", "--against", second, "--against-logits", "--repair-method", "gaps"
    found = report_json("first.csv", *options, "--save-repair", "first.json", "--html", "a.html")
    assert str(tmp_path) not in Path("a.html").read_text(encoding="utf-8")
    *command, _ = command_in(found["against"]["verdict"]["paragraphs"][-1])
    assert cpc_command(*command, "second.json").status == 0
    for saved, name, factor in [
        ("first.json", "first.csv", 1 / 3),
        ("second.json", second.name, 3),
    ]:
        stored = json.loads(Path(saved).read_text())
        assert (stored["model"], stored["classes"], stored["method"]) == (name, [*names], "gaps")
        repaired = Calibrator.from_dict(stored).apply(factor * model.logits)
        assert np.abs(repaired - model.probs).mean() < 0.02


def test_the_next_step_after_saving_repairs_a_new_file(cpc_command, report_json):
    save_risks("held out.csv", 1.5)
    truth = save_risks("new.csv", 1.5, seed=1)
    step = report_json("held out.csv", "--save-repair", "my fix.json")["verdict"]["paragraphs"][-1]
    assert command_in(step) == ["apply", "my fix.json", "FILE", "--out", "FILE"]
    assert cpc_command("apply", "my fix.json", "new.csv", "--out", "repaired.csv").status == 0
    assert np.abs(pd.read_csv("repaired.csv").risk - truth).mean() < 0.015
    assert cpc_command("report", "repaired.csv", "--check").status == 0


@pytest.mark.parametrize("column", ["site", "age"])
def test_the_repairs_of_subgroups_mend_a_new_file(cpc_command, report_json, column):
    age = 20 + np.arange(6000) % 60
    shift = 1.5 * (age < 32) - 1.5 * (age >= 68)
    site = np.select([age < 32, age >= 68], ["../north", "south"], "centre")
    save_risks("old.csv", shift, 6000, age=age, site=site)
    truth = save_risks("new.csv", shift, 6000, seed=1, age=age + 30 * (age == 79), site=site)
    found = report_json("old.csv", "--by", column, "--save-repair", "fix.json")
    saved = [Path(path) for path in found["written"]["subgroup_repairs"].values()]
    assert [path.parent for path in saved] == [Path()] * 2
    source = "new.csv"
    for i, path in enumerate(saved):
        assert cpc_command("apply", path, source, "--out", f"{i}.csv").status == 0
        source = f"{i}.csv"
    error = np.abs(pd.read_csv(source).risk - truth)
    assert error[shift == 0].max() < 1e-12
    assert error[shift != 0].mean() < 0.03

    saved[1].write_text("mine")
    Path("fix.json").unlink()
    assert cpc_command("report", "old.csv", "--by", column, "--save-repair", "fix.json").status == 2
    assert (saved[1].read_text(), Path("fix.json").exists()) == ("mine", False)


def test_a_repair_of_one_column_is_saved_in_scikit_learns_order(cpc_command):
    Path("a.csv").write_text("p_fraud,label\n" + "0.3,fraud\n" * 20 + "0.3,legit\n" * 980)
    assert cpc_command("report", "a.csv", "--save-repair", "r.json").status == 0
    fit = Calibrator.from_dict(json.loads(Path("r.json").read_text()))
    assert fit.classes == ("fraud", "legit")
    assert fit.apply(probs=[[0.3, 0.7]])[0, 0] == pytest.approx(0.02, abs=0.005)


def test_a_repair_knows_its_columns_in_any_order(cpc_command, simulate):
    model = simulate(3000)
    frame = pd.DataFrame(
        softmax(model.logits + np.array([2, 0, -1]), 1), columns=["p0", "p1", "p2"]
    )
    frame[["p2", "p0", "p1"]].assign(label=model.labels).to_csv("a.csv", index=False)
    assert cpc_command("report", "a.csv", "--save-repair", "r.json").status == 0
    fit = Calibrator.from_dict(json.loads(Path("r.json").read_text()))
    assert np.abs(fit.apply(probs=frame) - model.probs).mean() < 0.02


@pytest.mark.parametrize(("classes", "seen"), [(10, 5), (2, 1)])
def test_a_repair_from_rows_that_lack_classes_does_no_harm(report_json, simulate, classes, seen):
    model = simulate(3000, classes, spread=2.5)
    rows = model.labels < seen
    np.savez("a.npz", probs=model.probs[rows], labels=model.labels[rows])
    report_json("a.npz", "--save-repair", "r.json")
    repaired = Calibrator.from_dict(json.loads(Path("r.json").read_text())).apply(model.logits)
    before, after = (
        -np.log(p[np.arange(3000), model.labels]).mean() for p in (model.probs, repaired)
    )
    assert after < 1.03 * before


def test_copied_rows_do_not_flatter_a_repair(report_json, simulate):
    model = simulate(100, 10, sharpness=1.5)
    np.savez("a.npz", probs=model.probs.repeat(5, 0), labels=model.labels.repeat(5))
    assert report_json("a.npz")["repair"]["nll_gain"]["value"] < 0.2


def test_weights_and_counts_give_the_rate_of_the_population(cpc_command, report_json):
    Path("a.csv").write_text("risk,label,sample_weight\n" + "0.1,1,1\n0.1,0,9\n" * 100)
    assert "--weight" in cpc_command("report", "a.csv").err
    for option, rows in [("--weight", 200), ("--count", 1000)]:
        found = report_json("a.csv", option, "sample_weight")
        rate = found["positive_class"]
        assert (rate["predicted_rate"], rate["observed_rate"]["value"]) == pytest.approx((0.1, 0.1))
        assert (found["n"], found["repair"]) == (rows, None)


def test_a_table_of_counts_gets_a_repair(report_json):
    Path("a.csv").write_text("risk,label,n\n0.3,1,100\n0.3,0,900\n0.8,1,500\n0.8,0,500\n")
    assert report_json("a.csv", "--count", "n", "--save-repair", "r.json")["repair"]["advised"]
    fit = Calibrator.from_dict(json.loads(Path("r.json").read_text()))
    assert fit.apply(probs=[[0.7, 0.3], [0.2, 0.8]])[:, 1] == pytest.approx([0.1, 0.5], abs=0.01)
