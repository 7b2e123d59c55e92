import pytest

from book.tools.equations import join_displays


def display(*lines):
    return "$$\n\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}\n$$"


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([r"a = {} & \frac12", r"& \times \sum_i b_i."], r"a = \frac12 \sum_i b_i."),
        (["& a + b", r"& \quad = c"], "a + b = c"),
        (["&a = c", r"&\text{for every } c"], r"a = c \quad \text{for every } c"),
    ],
)
def test_an_equation_broken_for_a_phone_is_joined(lines, expected):
    assert join_displays(f"So\n\n{display(*lines)}") == f"So\n\n$$\n{expected}\n$$"


@pytest.mark.parametrize("lines", [["a &= 1,", "b &= 2"], ["a &= b", "&= c", "&= d"]])
def test_two_equations_and_a_derivation_keep_their_lines(lines):
    assert join_displays(display(*lines)) == display(*lines)
