"""The templates, and the formats of the numbers in them."""

import math
import re
import shlex
from dataclasses import dataclass
from functools import cache
from textwrap import TextWrapper

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from cpc import __version__
from cpc._sampling import FEW_GROUPS

_BREAK = "\f"  # ends a paragraph


@dataclass(frozen=True)
class Usage:
    """How the user asked for one model's report, so that its next step can be theirs to copy."""

    command: bool = False  # otherwise they called assess
    own_command: str = ""  # for the second model, which the first's options do not save
    borrowed: tuple[str, ...] = ()  # the columns that the second model took from the first's file
    saved: str = ""  # the file to which the repair is being written


@cache
def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("cpc.report", "_templates"),
        autoescape=name.endswith(".html"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"version": __version__, "end": _BREAK, "few_groups": FEW_GROUPS}
    environment.filters |= {"number": _number, "amount": _amount, "percent": _percent}
    environment.filters |= {"wrap": wrap, "marked_up": _marked_up, "typed": shlex.quote}
    environment.filters["kind"] = lambda finding: type(finding).__name__
    return environment.get_template(name)


def say(macro: str, *findings: object) -> list[str]:
    """The paragraphs that a macro of ``words.jinja`` makes of some findings."""
    paragraphs = getattr(template("words.jinja").module, macro)(*findings).split(_BREAK)
    return [re.sub(r"\s*\n\s*", " ", text).strip() for text in paragraphs if text.strip()]


def wrap(text: str, bullet: str = "") -> str:
    wrapper = TextWrapper(79, bullet, " " * len(bullet))
    wrapper.break_on_hyphens = wrapper.break_long_words = False  # options and names stay whole
    unbroken = re.sub("`cpc [^`]*`", lambda command: command[0].replace(" ", "\0"), text)
    return wrapper.fill(unbroken).replace("\0", " ")


def _number(value: float, spec: str) -> str:
    return format(value, spec) if math.isfinite(value) else "none"


def _percent(share: float) -> str:
    """With enough digits to tell a small risk from 0, and a large one from 1."""
    return f"{round(100 * share, 4):.{4 if share > 0.99 else 3}g}%"


def _amount(count: float) -> str:
    return f"{count:,.{1 if count < 20 and isinstance(count, float) else 0}f}"


def _marked_up(text: str, chapters: dict[int, str]) -> Markup:
    """A paragraph as HTML, with its commands as code and links to the chapters that it names."""

    def link(found: re.Match[str]) -> str:
        address = chapters.get(int(found[1]))
        return f'<a href="{escape(address)}">{found[0]}</a>' if address else found[0]

    html = re.sub(r"chapter (\d\d)\b", link, escape(text))
    return Markup(re.sub("`(cpc [^`]*)`", r"<code>\1</code>", html))
