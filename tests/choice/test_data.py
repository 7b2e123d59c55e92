import numpy as np
import pandas as pd
import pytest

from cpc.choice import specify


def test_terms_may_be_columns_numbers_or_values(trips, model_of):
    data = model_of(trips, bus={"A": trips.income**2, "B": list(range(600))})
    assert data.coefficients == ("TIME", "ASC_BUS", "A", "B", "ASC_CAR")
    assert data.x[7, 1].tolist() == [trips.bus_min[7], 1, trips.income[7] ** 2, 7, 0]
    assert [data.alternatives[label] for label in data.labels] == trips["mode"].tolist()


def test_variables_of_unavailable_alternatives_may_be_missing(trips, model_of):
    blank = trips.assign(car_min=trips.car_min.where(trips.has_car)).convert_dtypes()
    assert np.array_equal(model_of(blank).x, model_of(trips).x)


@pytest.mark.parametrize("seed", range(3))
def test_split_keeps_groups_whole_and_loses_nothing(trips, model_of, seed):
    data = model_of(trips)
    train, test = data.split(test_share=0.25, seed=seed)
    assert (len(train), len(test)) == (450, 150)
    assert not set(train.groups) & set(test.groups)
    assert sorted([*train.x[:, 0, 0], *test.x[:, 0, 0]]) == sorted(trips.walk_min)
    same = data.without("TIME").split(test_share=0.25, seed=seed)[1]
    assert np.array_equal(same.groups, test.groups)
    assert not np.array_equal(data.split(test_share=0.25, seed=9)[1].groups, test.groups)


def test_split_without_groups_divides_rows(trips, model_of):
    assert [len(part) for part in model_of(trips, group=None).split()] == [420, 180]


def test_chosen_but_unavailable_alternative_is_named(trips, model_of):
    row = trips.index[trips["mode"] == "car"][2]
    with pytest.raises(ValueError, match="chooses 'car', which is unavailable"):
        model_of(trips).with_labels([2] * 600)
    trips.loc[row, "has_car"] = False
    with pytest.raises(ValueError, match=f"row {row} chooses 'car', which is unavailable"):
        model_of(trips)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("bus_min", np.nan, r"utilities\['bus'\]\['TIME'\] is nan in row 5"),
        ("mode", "boat", "choice is 'boat' in row 5"),
        ("mode", None, "choice is .* in row 5"),
        ("person", None, "group is missing in row 5"),
    ],
)
def test_bad_cells_are_located(trips, model_of, column, value, message):
    trips.loc[5, column] = value
    with pytest.raises(ValueError, match=message):
        model_of(trips)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"bus": {"A": "Incme"}}, ValueError, "did you mean 'income'"),
        ({"bus": {"A": "person"}}, TypeError, r"\['A'\] is not numeric"),
        ({"bus": {"A": [1, 2]}}, ValueError, "each of the 600 rows"),
        ({"availability": ["has_car"]}, TypeError, "availability must have the form"),
        ({"group": np.arange(600)}, TypeError, "group is a ndarray; give the name of a column"),
        ({"availability": {"boat": 1}}, ValueError, "names 'boat'"),
        ({"availability": {"car": 2}}, ValueError, "is 2.0 in row 0"),
        ({"availability": {"walk": 0, "bus": 0, "car": 0}}, ValueError, "no alternative"),
    ],
)
def test_bad_specifications(trips, model_of, options, error, message):
    with pytest.raises(error, match=message):
        model_of(trips, **options)


def test_misaligned_series_is_refused(trips, model_of):
    with pytest.raises(ValueError, match="not indexed like the table"):
        model_of(trips, bus={"A": trips.income.sort_values()})


def test_bad_arguments(trips, model_of):
    with pytest.raises(TypeError, match="DataFrame"):
        specify(trips.to_numpy(), {})
    with pytest.raises(TypeError, match="utilities must have the form"):
        specify(trips, {"walk": "walk_min", "bus": "bus_min"})
    with pytest.raises(ValueError, match="list every alternative"):
        specify(trips, {"walk": {}})
    data = model_of(trips)
    with pytest.raises(ValueError, match="no coefficient 'COST'"):
        data.without("COST")
    with pytest.raises(ValueError, match="test_share"):
        data.split(test_share=0.001)
    with pytest.raises(ValueError, match="list of positions"):
        data.take(3)


def test_new_choices_may_be_given_by_name():
    trips = pd.DataFrame({"minutes": [20, 50]})
    data = specify(trips, {"car": {"TIME": "minutes"}, "bus": {}})
    assert data.with_labels(pd.Series(["bus", "car"])).labels.tolist() == [1, 0]
    with pytest.raises(ValueError, match="'tram' in row 1"):
        data.with_labels(["bus", "tram"])
