import base64
import io

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output
from PIL import Image

from book.tools import exercises

OPENING = """\
# A chapter

As {cite:t}`guo2017calibration` show {cite:p}`brier1950verification`,
{ref}`ex-07-code` is easy. See [chapter 3](03-the-cpc-loss.ipynb#a-section) and
[the manual](../book/reference/metrics.md).

```{admonition} In this chapter
:class: tip
- add numbers
```
"""


ENTRIES = {
    "ex-07-pencil": {"minutes": 5},
    "ex-07-code": {
        "minutes": 20,
        "starter": "total = ...\n",
        "check": "compare('total', 42, 'Add them.', known=[(38, 'That is the difference.')])",
    },
}


@pytest.fixture
def chapter(monkeypatch):
    """A small chapter with one of everything."""
    real = exercises.entries()
    monkeypatch.setattr(exercises, "entries", lambda: real | ENTRIES)
    png = io.BytesIO()
    Image.new("RGB", (3, 2), "red").save(png, format="png")
    figure = new_output("display_data", {"image/png": base64.b64encode(png.getvalue()).decode()})
    printed = new_output("stream", text="SECRET\n")
    solution = {"tags": ["solution"]}
    cells = [
        new_markdown_cell(OPENING),
        new_code_cell("scratch.cleanup()", metadata={"tags": ["remove-cell"]}),
        new_code_cell(
            "print(41)", outputs=[figure], metadata={"mystnb": {"image": {"alt": "Red"}}}
        ),
        new_code_cell("assert 40 + 2 == 42  # SECRET", metadata={"tags": ["remove-cell"]}),
        new_markdown_cell("```{exercise} Pencil\n:label: ex-07-pencil\nProve it.\n```"),
        new_markdown_cell(
            "```{solution} ex-07-pencil\n:class: dropdown\nSECRET\n```", metadata=solution
        ),
        new_markdown_cell("````{exercise}\n:label: ex-07-code\nRun\n```python\nf()\n```\n````"),
        new_markdown_cell(
            "```{solution-start} ex-07-code\n:class: dropdown\n```\nSECRET", metadata=solution
        ),
        new_code_cell("print('SECRET')", outputs=[printed], metadata=solution),
        new_code_cell("assert True", metadata={"tags": ["solution", "remove-cell"]}),
        new_markdown_cell("```{solution-end}\n```", metadata=solution),
    ]
    return new_notebook(cells=cells)
