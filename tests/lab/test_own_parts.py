"""Users' own methods, networks and recipes in a study."""

import numpy as np
import pytest
import torch
from torch import nn

import cpc
from cpc.lab import Method, Network, Recipe, load_study, plan_study
from cpc.lab._results._text import edges


def smoothing(name="mine", candidates=(0.1, 0.2), **options):
    return Method(name, lambda s: nn.CrossEntropyLoss(label_smoothing=s), candidates, **options)


def flat(shape, n_classes):
    layers = nn.Flatten(), nn.Linear(np.prod(shape), 8), nn.ReLU(), nn.Linear(8, n_classes)
    return nn.Sequential(*layers)


def test_a_copy_of_one_of_our_methods_gets_the_same_search_and_scores(run, table):
    mine = smoothing(candidates=(0.025, 0.05, 0.1, 0.2))
    study = run("pairs", table, methods=["label-smoothing", mine])
    for frame in (study.scores, study.search):
        ours, theirs = (part.drop(columns="method") for _, part in frame.groupby("method"))
        assert ours.to_numpy().tolist() == theirs.to_numpy().tolist()
    assert study.table().index.tolist() == ["Label smoothing", "mine"]


def test_own_parts_reach_the_tables_and_figures_and_open_without_code(run, images, trained):
    label = r"_my $\oops$"
    mine, shapes = smoothing("a/b", label=label), []
    network = Network("flat", lambda shape, n: shapes.append(shape) or flat(shape, n))
    recipe = Recipe(epochs=2, optimiser="adamw", learning_rate=0.001, schedule="cosine")
    options = {"methods": ["mc-dropout", mine], "network": network, "recipe": recipe}
    study = run("shift", images, seeds=1, **options)
    assert set(shapes) == {(1, 28, 28)}
    assert {record.run.recipe for record in study.records} == {recipe}
    trained.clear()
    assert run("shift", images, seeds=1, **options) == study
    assert plan_study("shift", data=images, seeds=1, out=study.out, **options).done.all()
    assert not trained

    by_name = {"methods": ["a/b", "mc-dropout"], "network": "flat"}
    for given in (options, by_name, {}):
        opened = load_study("shift", data=images.name, out=study.out, **given)
        assert opened == study
    assert label in str(opened)
    figure = opened.figure()
    figure.canvas.draw()
    assert any("oops" in text.get_text() for text in figure.legends[0].texts)


def test_studies_with_other_methods_or_recipes_stand_side_by_side(run, table, tmp_path):
    choices = [{"methods": [smoothing()]}, {"recipe": Recipe(epochs=1)}, {}]
    studies = [run("quickstart", table, seeds=1, **options) for options in choices[:2]]
    with pytest.raises(ValueError, match="say which, with methods, recipe"):
        load_study("quickstart", data=table, out=tmp_path)
    studies.append(run("quickstart", table, seeds=1))
    assert [load_study("quickstart", data=table, out=tmp_path, **o) for o in choices] == studies


@pytest.mark.parametrize("n_methods", [1, 3, 9])
def test_any_number_of_methods_is_drawn_apart(run, table, n_methods):
    methods = [smoothing(f"m{i}", [i / 10]) for i in range(n_methods)]
    study = run("quickstart", table, seeds=1, methods=methods)
    assert study.search.empty
    assert len(study.figure().axes) == n_methods


def test_a_candidate_may_hold_several_values_and_a_learning_rate(run, table):
    def weighted(w):
        return cpc.CPCLoss(lambda_ce=w[0], lambda_bdc=w[1], lambda_bec=w[2])

    triples = Method("triples", weighted, [(1, 1, 1), np.array([0.1, 1, 2])])
    rates = Method("rates", candidates=[{"learning_rate": rate} for rate in (0, 0.1)])
    study = run("pairs", table, seeds=1, methods=[triples, rates])
    assert set(study.search.query("method == 'triples'").strength) == {(1, 1, 1), (0.1, 1, 2)}
    winner = study.search.query("method == 'rates' and chosen")
    assert winner.strength.item() == {"learning_rate": 0.1}
    assert winner.at_edge.item()
    assert "rates: learning_rate=0.1, at the edge of its grid (largest learning_rate)" in str(study)
    assert load_study("pairs", data=table, out=study.out) == study


@pytest.mark.parametrize(
    ("winner", "grid", "expected"),
    [
        (2, [1, 2, 4], False),
        (4, [4, 1, 2], True),
        (1, [1, 2, 4], True),
        (0, [0, 1, 2], False),
        ((2, 1), [(1, 1), (2, 1), (3, 1)], False),
        ((2, 2), [(1, 1), (2, 2), (3, 1)], True),
        (2, [1, 2, 4, (0.1, 1, 1)], True),
        ({"a": 2, "b": "x"}, [{"a": a, "b": b} for a in (1, 2, 3) for b in "xy"], False),
    ],
)
def test_the_edge_of_a_grid(winner, grid, expected):
    assert bool(edges(winner, grid)) == expected


def test_a_changed_loss_or_network_is_trained_again_and_not_loaded(run, table, trained):
    settings = {"share": 0.1}
    mine = Method("cpc", lambda: nn.CrossEntropyLoss(label_smoothing=settings["share"]))
    first = run("quickstart", table, seeds=1, methods=[mine])
    settings["share"] = 0.2
    with pytest.raises(ValueError, match="code of cpc has changed"):
        load_study("quickstart", data=table, methods=[mine], out=first.out)
    run("quickstart", table, seeds=1, methods=[mine])
    for network in (Network("mlp", flat), Network("mlp", flat, version=2)):
        run("quickstart", table, seeds=1, methods=[mine], network=network)
    assert len(set(trained)) == 4


def test_runs_do_not_share_a_backbone_or_a_loss_made_outside(run, table):
    backbone, criterion = nn.Linear(5, 5), cpc.SelfTuningCPCLoss()
    network = Network("outer", lambda shape, n: nn.Sequential(backbone, nn.Linear(5, n)))
    methods = [Method(name, lambda: criterion) for name in "ab"]
    first, second = run("quickstart", table, seeds=1, methods=methods, network=network).records
    assert first.history == second.history


def test_other_candidates_and_our_names_never_pass_for_the_study_asked_for(run, table, tmp_path):
    for share in (0.1, 0.9):
        run("quickstart", table, seeds=1, methods=[smoothing(candidates=[share])])
    with pytest.raises(ValueError, match="other candidates"):
        load_study("quickstart", data=table, methods=[smoothing(candidates=[0.1])], out=tmp_path)
    choices = [["cross-entropy", "cpc"], ["cross-entropy", smoothing("cpc", [0.1])]]
    studies = [run("quickstart", table, seeds=1, methods=methods) for methods in choices]
    assert [
        load_study("quickstart", data=table, methods=m, out=tmp_path) for m in choices
    ] == studies


def test_candidates_that_change_nothing_are_pointed_out(run, table):
    deaf = Method("deaf", lambda c: nn.CrossEntropyLoss(), [{"lr": 1}, {"lr": 2}])
    assert "lr=1 and lr=2 gave one result" in str(run("pairs", table, seeds=1, methods=[deaf]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Method("m", nn.CrossEntropyLoss()), "from one strength"),
        (lambda: Method("m", lambda logits, target: 0), "from one strength"),
        (lambda: Method("m", torch.nn.functional.cross_entropy), "from one strength"),
        (lambda: Method("m", lambda: 0, (1, 2)), "from one strength"),
        (lambda: Method("m", candidates=0.1), "list of strengths"),
        (lambda: Method("m", candidates=[float("nan")]), "finite numbers"),
        (lambda: Method("m", candidates=[{"lr": 1}, {"lr": 2}]), "nothing reads"),
        (lambda: Method(""), "name is"),
        (lambda: Network("n", nn.Linear(2, 2)), "a new network"),
    ],
)
def test_a_mistaken_part_is_refused_when_it_is_made(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["fokal"]}, "no method 'fokal'"),
        ({"methods": "cpc"}, "give a list"),
        ({"methods": ["cpc", smoothing("cpc")]}, "share a name"),
        ({"methods": ["no_such_module:mine"]}, "cannot import"),
        ({"network": "math:pi"}, "not a cpc.lab.Network"),
        ({"network": Network("wide", lambda shape, n: flat(shape, 9))}, "one logit to a class"),
        ({"network": Network("none", lambda shape, n: None)}, "return an nn.Module"),
        (
            {
                "methods": ["mc-dropout"],
                "network": Network("squashed", lambda shape, n: flat(shape, n).append(nn.Tanh())),
            },
            "last nn.Linear",
        ),
    ],
)
def test_a_mistaken_choice_is_named_and_never_recorded(run, table, tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        run("quickstart", table, **options)
    assert not (tmp_path / "records").exists()
