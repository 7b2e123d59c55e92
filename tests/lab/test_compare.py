"""What a paper needs: a plain comparison, more scores, saved logits, LaTeX and text."""

import ast
import graphlib
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn

import cpc
from cpc.lab import Method, Network, Recipe, load_study, plan_study

ROOT = Path(__file__).parents[2]
RECORDED = ROOT / "notebooks" / "results" / "cifar"
RIVALS = ["mbls", "mdca", "flsd", "logit-norm"]


def saved(study, record):
    with np.load(study.out / "predictions" / f"{record.run.key}.npz") as file:
        return dict(file)


def top(probs, labels):
    return probs.max()


def test_compare_trains_the_methods_on_all_rows_or_on_as_many_as_asked(run, table):
    study = run("compare", table, methods=RIVALS, seeds=1)
    assert study.scores.query("~scaled").method.tolist() == RIVALS
    assert set(study.scores.n_train) == {400}
    assert len(study.figure().axes) == 4
    sizes = {n: run("compare", table, methods=["flsd"], seeds=1, n_train=n) for n in (50, 100)}
    for n, each in sizes.items():
        assert set(each.scores.n_train) == {n}
        assert load_study("compare", data="table", n_train=n, out=study.out) == each


def test_one_of_our_methods_takes_other_candidates_and_keeps_its_finished_runs(run, table, trained):
    run("compare", table, methods=["mbls"], seeds=1)
    wider = replace(cpc.lab.METHODS["mbls"], candidates=(1.0, 2.0, 4.0))
    trained.clear()
    assert run("compare", table, methods=[wider], seeds=1).search.strength.tolist() == [1, 2, 4]
    assert len(trained) == 1


def test_rows_that_support_no_repair_still_give_the_other_scores(run, table, monkeypatch):
    def refuse(*args, **options):
        raise ValueError("one class has been copied")

    monkeypatch.setattr(cpc.posthoc, "fit_calibrator", refuse)
    study = run("compare", table, methods=["flsd"], seeds=1, metrics={"top": top})
    assert study.repaired_scores.empty
    assert study.scores.top.notna().tolist() == [True, True]
    assert "one class has been copied" in str(study)


def test_a_search_can_choose_by_the_nll_after_repair(run, table, trained):
    rates = Method("rates", candidates=[{"learning_rate": r} for r in (0.001, 0.01, 0.1, 1)])
    by_ece = run("compare", table, methods=[rates], seeds=1)
    study = run("compare", table, methods=[rates], seeds=1, choose_by="repaired-nll")
    best = min(study.search_records, key=lambda r: r.repair["held_out_nll"][r.repair["method"]])
    assert study.records == (best,)
    assert study.search.query("chosen").held_out_nll.item() == study.search.held_out_nll.min()
    assert len(trained) == 4
    assert load_study("compare", data="table", methods=["rates"], out=study.out) == by_ece


def test_a_comparison_ranks_its_methods_on_validation_rows(run, table):
    rates = {"slow": 1e-4, "wild": 1e30, "quick": 0.1}
    methods = [Method(name, candidates=[{"learning_rate": rate}]) for name, rate in rates.items()]
    study = run("compare", table, methods=methods, seeds=2)
    ranking = str(study).partition("choose a method:\n")[2].split("\n\n")[0].splitlines()
    assert [line.split(":")[0].strip() for line in ranking] == ["quick", "slow", "wild"]
    repairs = [record.repair for record in study.records if record.run.method == "quick"]
    nll = [repair["held_out_nll"][repair["method"]] for repair in repairs]
    assert ranking[0].endswith(f"{np.mean(nll):.3f} ± {np.std(nll, ddof=1):.3f}")


def test_the_ranking_gives_each_method_against_the_better_cross_entropy(run, table):
    slow = Method("slow", candidates=[{"learning_rate": 1e-4}])
    tiny_steps = replace(cpc.lab.METHODS["scaled-cross-entropy"], candidates=(1e-3,))
    study = run("compare", table, methods=[tiny_steps, "cross-entropy", slow], seeds=1)
    _, plain, worse = (record.held_out_nll for record in study.records)
    assert f"slow: {worse:.3f}, {worse / plain - 1:.1%} above Cross-entropy" in str(study)
    assert "mistakes" not in str(study)


def test_the_ranking_says_when_too_few_mistakes_hold_the_repairs_back(run, table):
    train_x, test_x = (
        x + 10 * np.eye(5)[y]
        for x, y in [(table.train_x, table.train_y), (table.test_x, table.test_y)]
    )
    easy = cpc.datasets.Dataset("easy", train_x, table.train_y, test_x, table.test_y, table.classes)
    study = run("compare", easy, methods=["cross-entropy"], seeds=2)
    assert "2 of 2 runs the network makes under 10 mistakes on the 100 valid" in str(study)


def test_a_study_says_by_which_score_it_chose(run, table):
    by_ece = run("compare", table, methods=["mbls"], seeds=1)
    assert "by the raw ECE" in str(by_ece)
    assert "--choose-by repaired-nll" in str(by_ece)
    run("compare", table, methods=["mbls"], seeds=1, choose_by="repaired-nll")
    opened = load_study("compare", data="table", choose_by="repaired-nll", out=by_ece.out)
    assert "by the NLL after repair" in str(opened)
    assert "--choose-by" not in str(opened)


def test_with_adamw_the_control_searches_the_learning_rate(run, table):
    factors, recipe = (0.125, 2.0), Recipe(epochs=3, optimiser="adamw", learning_rate=0.01)
    control = replace(cpc.lab.METHODS["scaled-cross-entropy"], candidates=factors)
    rates = Method("rates", candidates=[{"learning_rate": 0.01 * factor} for factor in factors])
    study = run("compare", table, methods=[control, rates], recipe=recipe, seeds=1)
    slow, fast, *by_hand = study.search.nll
    assert [slow, fast] == pytest.approx(by_hand, rel=0.01)
    assert slow != pytest.approx(fast, rel=0.1)
    assert "times the learning rate" in str(study)


def test_a_candidate_that_no_repair_fits_competes_as_it_is(run, table, monkeypatch):
    def refuse(*args, **options):
        raise ValueError("one class has been copied")

    monkeypatch.setattr(cpc.posthoc, "fit_calibrator", refuse)
    rates = Method("rates", candidates=[{"learning_rate": r} for r in (1e-6, 0.1)])
    study = run("compare", table, methods=[rates], seeds=1, choose_by="repaired-nll")
    best = min(study.search_records, key=lambda r: r.scores["validation"]["raw"]["nll"])
    assert study.records == (best,)
    assert best.run.strength == {"learning_rate": 0.1}


def test_every_score_is_that_of_the_saved_logits(run, table):
    study = run("compare", table, methods=["flsd"], save_predictions=True, metrics={"top": top})
    for record, row in zip(study.records, study.scores.query("~scaled").itertuples(), strict=True):
        file = saved(study, record)
        probs, labels = softmax(file["logits"].astype(float), axis=1), file["labels"]
        expected = [
            cpc.metrics.ece(probs, labels, binning="mass"),
            cpc.metrics.classwise_ece(probs, labels),
            cpc.metrics.aurc(probs, labels),
            probs.max(),
        ]
        assert [row.adaptive_ece, row.classwise_ece, row.aurc, row.top] == pytest.approx(
            expected, rel=1e-5
        )
        nll = cpc.metrics.nll(softmax(file["val_logits"], axis=1), file["val_labels"])
        assert record.history["val_nll"][-1] == pytest.approx(nll, rel=1e-4)
        assert record.scores["validation"]["raw"]["nll"] == pytest.approx(nll, rel=1e-4)
    assert {"top", "adaptive ECE %", "average calibration error %"} <= set(study.table())


def test_own_scores_are_never_stale_and_take_no_training(run, images):
    epochs, options = [], {"methods": ["cross-entropy"], "seeds": 1}
    run("shift", images, **options)
    for function, column in [(cpc.metrics.nll, "nll"), (cpc.metrics.brier, "brier")]:
        study = run("shift", images, metrics={"mine": function}, callback=epochs.append, **options)
        opened = load_study("shift", data=images, out=study.out)
        for rows in (opened.scores, opened.shift_scores, opened.repaired_shift_scores):
            np.testing.assert_allclose(rows.mine, rows[column], rtol=1e-4)
    assert not epochs
    assert opened.plot("mine").get_ylabel() == "Mine"


@pytest.mark.parametrize(
    "options",
    [{"metrics": {"ece": top}}, {"metrics": {"a": 1}}, {"n_train": 401}, {"choose_by": "luck"}],
)
def test_a_mistaken_option_is_named_before_anything_is_written(run, table, tmp_path, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        run("compare", table, **options)
    assert not list(tmp_path.iterdir())


def test_latex_has_the_spreads_and_keeps_labels_as_text(run, table, tmp_path):
    methods = ["cross-entropy", Method("a", label=r"[1] 5% λ_a & $b$ \c #{~^<")]
    study = run("compare", table, methods=methods, metrics={"top_1": top})
    lines = study.to_latex(columns=["ECE %", "top_1"]).splitlines()
    ece = 100 * study.scores.query("~scaled and method == 'a'").ece
    assert lines[2] == r"method & ECE \% & top\_1 \\"
    label = r"{[}1] 5\% $\lambda$\_a \& \$b\$ \textbackslash{}c \#\{\~{}\^{}$<$"
    assert lines[5].startswith(rf"{label} & {ece.mean():.1f} $\pm$ {ece.std():.1f} & ")
    if shutil.which("pdflatex"):
        page = rf"\documentclass{{article}}\begin{{document}}{study.to_latex()}\end{{document}}"
        (tmp_path / "paper.tex").write_text(page)
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True)


def test_token_ids_reach_the_network_as_they_are(run, tmp_path):
    y = np.arange(300) % 3
    ids = 2**24 + 1 + 3 * np.random.default_rng(0).integers(4, size=(300, 6)) + y[:, None]
    np.savez(tmp_path / "text.npz", tokens=ids, y=y)

    class Bag(nn.EmbeddingBag):
        def forward(self, x):
            return super().forward(x - 2**24 - 1)  # float32 cannot tell these ids apart

    network, path = Network("bag", lambda shape, n: Bag(12, n)), tmp_path / "text.npz"
    options = {"network": network, "recipe": Recipe(epochs=20, learning_rate=1), "seeds": 1}
    study = run("compare", path, methods=["cross-entropy"], **options)
    assert study.scores.accuracy.min() == 1
    assert load_study("compare", data="text", network=network, out=tmp_path) == study
    for wrong in ({"methods": ["mixup"], **options}, {}):
        with pytest.raises(ValueError, match="token ids"):
            run("compare", path, **wrong)
    with pytest.raises(ValueError, match="token ids are integers"):
        replace(cpc.datasets.load(path), train_x=torch.ones(240, 6))


@pytest.mark.parametrize("index", sorted(RECORDED.glob("studies/*")), ids=lambda path: path.stem)
def test_the_books_studies_open_and_count_as_finished(index, tmp_path, monkeypatch):
    monkeypatch.setenv("CPC_DATA", str(tmp_path))
    name, scale, data = index.stem.split("-")
    options = {"scale": scale, "data": data, "out": RECORDED}
    keys = [record.run.key for record in load_study(name, **options).records]
    assert keys == json.loads(index.read_text())["records"]
    assert plan_study(name, **options).done.all()


def test_the_manual_lists_each_studys_methods_at_each_scale(images, tmp_path):
    page = (ROOT / "book" / "reference" / "running.md").read_text("utf-8")
    rows = page.partition("| Study | Paper's figure")[2].partition("\n\n")[0].splitlines()[2:]
    assert len(rows) == 6
    meaning = {"control": {"scaled-cross-entropy"}, "self-tuning": {"self-tuning"}}
    meaning["both"] = meaning["control"] | meaning["self-tuning"]
    rivals = re.findall("`(.*?)`", page.partition("`shift` also trains")[2].partition("\n")[0])
    for study, _, _, *cells in (re.findall(r"\| *`?(.*?)`? *(?=\|)", row) for row in rows):
        for scale, cell in zip(["quick", "cpu", "long", "paper"], [cells[0], *cells], strict=True):
            plan = plan_study(study, scale=scale, data=images, out=tmp_path)
            listed = {"cross-entropy", "cpc", *meaning[cell], *rivals * (study == "shift")}
            assert set(plan.method) == listed


def test_results_open_without_torch():
    code = f"""if True:
        import sys
        from cpc import lab
        study = lab.load_study("shift", scale="long", out={str(RECORDED)!r})
        study.plot("ece"), study.to_latex(), print(study)
        assert "torch" not in sys.modules"""
    assert b"CPC" in subprocess.check_output([sys.executable, "-c", code])


def test_imports_go_from_studies_to_training_to_results_with_no_circle():
    graph = {}
    for path in (ROOT / "cpc" / "lab").rglob("_[a-z]*.py"):
        nodes = [n for n in ast.walk(ast.parse(path.read_bytes())) if isinstance(n, ast.ImportFrom)]
        names = {
            name for n in nodes for a in n.names for name in (n.module, f"{n.module}.{a.name}")
        }
        graph[".".join(path.relative_to(ROOT).with_suffix("").parts)] = names
    graphlib.TopologicalSorter(graph).prepare()

    def room(name):
        return max(
            i for i, part in enumerate(["", "._results", "._training", "._studies"]) if part in name
        )

    assert all(
        room(name) <= room(module)
        for module, names in graph.items()
        for name in names & graph.keys()
    )


def test_compare_searches_the_strengths_that_chapter_16_advises(tmp_path):
    methods = ["cpc", "label-smoothing", "mixup"]
    plan = plan_study("compare", methods=methods, out=tmp_path).query("stage == 'search'")
    summary = json.loads(
        (ROOT / "notebooks/results/choosing/summaries/letter-520.json").read_text()
    )
    tried = [(r["method"], r["strength"]) for r in summary["runs"] if r["rule"] == "candidate"]
    assert set(zip(plan.method, plan.strength, strict=True)) == {
        t for t in tried if t[0] in methods
    }
