"""Parquet, workbooks, and formats that are refused by name."""

import bz2
import io

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

NAMES = ["cat", "dog", "bird"]


@pytest.fixture
def true(simulate):
    model = simulate(40)
    labels = pd.Categorical.from_codes(model.labels, NAMES)
    model.frame = pd.DataFrame(model.probs, columns=NAMES).assign(label=labels)
    return model


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO()) as writer:
        for name, (frame, options) in sheets.items():
            frame.to_excel(writer, sheet_name=name, **options)
    return file.getvalue()


SAVERS = {
    "Parquet": lambda frame: frame.to_parquet(),
    "an index": lambda frame: frame.set_axis(frame.index[::-1]).to_parquet(),
    "nullable types": lambda frame: frame.convert_dtypes().to_parquet(),
    "dates": lambda frame: frame.assign(day=pd.Timestamp("2024-05-01"), ok=True).to_parquet(),
    "lists": lambda frame: frame.assign(tokens=[[1, 2]] * len(frame)).to_parquet(),
    "Excel": lambda frame: workbook(a=(frame, {"index": False})),
    "offset cells": lambda frame: workbook(a=(frame, {"startrow": 3, "startcol": 2})),
    "an empty sheet": lambda frame: workbook(a=(pd.DataFrame(), {}), b=(frame, {})),
}


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_they_read_as_the_frame_that_was_saved(read, true, save):
    found = read(save(true.frame))
    assert_allclose(found.probs, true.probs)
    assert_array_equal(found.labels, true.labels)


def test_several_sheets_need_one_named(read, true):
    content = workbook(old=(true.frame[:9], {}), new=(true.frame, {}))
    with pytest.raises(ValueError, match=r"'old', 'new'.*--sheet"):
        read(content)
    assert len(read(content, sheet="New").labels) == 40


def test_a_gap_is_found_where_its_owner_would_look(read, true):
    true.frame.loc[5, "dog"] = None
    with pytest.raises(ValueError, match="line 10, column 'dog'"):
        read(workbook(a=(true.frame, {"startrow": 3})))
    with pytest.raises(ValueError, match="row 5, column 'dog'"):
        read(true.frame.to_parquet())


@pytest.mark.parametrize("kind", ["Parquet", "Excel"])
def test_a_cut_file_is_refused(read, true, kind):
    with pytest.raises(ValueError, match="cut off"):
        read(SAVERS[kind](true.frame)[:-30])


@pytest.mark.parametrize("name", ["rain.rda", "rain.RData", "rain.rds"])
def test_the_files_of_r_are_refused_by_name(read, name):
    with pytest.raises(ValueError, match=r"R's own.*write\.csv"):
        read(bz2.compress(b"RDX3\n"), name)
