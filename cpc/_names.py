"""The ways in which people spell classes, and the columns that are named after them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_PAIRS = (
    "0/1 -1/1 1/2 false/true f/t no/yes n/y negative/positive neg/pos wrong/right "
    "incorrect/correct wrong/correct"
)
_NUMBERED = re.compile(r"([^\d-]*)(\d{1,9})([\])]?)")
_PREFIXED = re.compile(
    r"[\W_]*(?:(?:probability|probabilities|probas?|probs?|predicted|pred|logits?|scores?|"
    r"class|pr|p|y)[\s_.:=(\[]+)+(.+?)[)\]]?",
    re.IGNORECASE,
)
_SUFFIXED = re.compile(r"(.+?)[\s_.]+(?:probability|proba?|logit|score)", re.IGNORECASE)
_WHOLE = re.compile(r"\+?(-?\d{1,30})(?:[.,]0*)?")
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[eE]\+\d\d")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def tidy(text: str) -> str:
    """Drop what cannot be seen: stray spaces, control characters and Unicode's spellings."""
    text = " ".join(text.split())
    if text.isascii() and text.isprintable():
        return text
    text = _COLOUR_CODE.sub("", unicodedata.normalize("NFKC", text))
    return "".join(c for c in text if unicodedata.category(c) not in ("Cc", "Cf", "Cs")).strip()


def whole(text: str) -> int | None:
    """Read an integer, however it is written: ``2``, ``2.0``, ``2,0`` or ``2e+00``."""
    if match := _WHOLE.fullmatch(text):
        return int(match[1])
    return int(float(text)) if _SCIENTIFIC.fullmatch(text) and float(text) % 1 == 0 else None


def folded(text: str) -> str:
    """What a name has in common with its other spellings."""
    text = tidy(text)
    return text.casefold() if (value := whole(text)) is None else str(value)


def by_name(values: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Look each value up as written, and then in any spelling that fits one class; or give -1."""
    exact = {tidy(name): i for i, name in enumerate(classes)}
    counts = Counter(map(folded, classes))
    loose = {folded(name): i for i, name in enumerate(classes) if counts[folded(name)] == 1}
    return [exact.get(tidy(value), loose.get(folded(value), -1)) for value in values]


def ordered_pair(values: Iterable[str]) -> list[str]:
    """The negative and the positive class, if these values have such an order."""
    found = set(map(folded, values))
    pairs = (pair.split("/") for pair in _PAIRS.split())
    return next((pair for pair in pairs if found <= set(pair)), [])


def class_order(classes: Sequence[str]) -> list[int]:
    """The columns in the order that numbers count them: p2 before p10, and no before yes."""
    numbers = [number for number in map(whole, classes) if number is not None]
    if len(numbers) == len(classes):
        return sorted(range(len(classes)), key=numbers.__getitem__)
    backwards = len(classes) == 2 and ordered_pair(classes) == list(map(folded, classes))[::-1]
    return [1, 0] if backwards else list(range(len(classes)))


def class_of(column: str) -> tuple[str, str]:
    """Split a column's name into a pattern and the class that it names.

    >>> class_of("p3"), class_of(".pred_cat"), class_of("cat")
    (('p{}', '3'), ('.pred_{}', 'cat'), ('{}', 'cat'))
    """
    if whole(column) is not None:
        return "{}", column
    if match := _NUMBERED.fullmatch(column):
        return f"{match[1]}{{}}{match[3]}".casefold(), str(int(match[2]))
    if match := _PREFIXED.fullmatch(column) or _SUFFIXED.fullmatch(column):
        pattern = f"{column[: match.start(1)]}{{}}{column[match.end(1) :]}"
        return pattern.casefold(), match[1]
    return "{}", column


def shared_ends(columns: Sequence[str]) -> tuple[int, int]:
    """How many characters all the names share at their start, and after that at their end."""
    lower, shortest = [column.lower() for column in columns], min(map(len, columns))
    start = sum(len({name[:n] for name in lower}) == 1 for n in range(1, shortest))
    return start, sum(len({name[-n:] for name in lower}) == 1 for n in range(1, shortest - start))


def classes_in(columns: Sequence[str], labels: Sequence[str] = ()) -> list[str]:
    """Take off what the columns' names share, as in ``p_cat``, unless the labels keep it."""
    patterns, stems = zip(*map(class_of, columns), strict=True)
    alike = len(set(patterns)) == 1 and len(set(stems)) == len(set(columns))
    best = plain = _restored(stems if alike else columns, labels)
    start, end = shared_ends(columns)
    cuts = [slice(n, -m or None) for n in range(start + 1) for m in {0, end}]
    fewest = by_name(labels, plain).count(-1)
    for cut in [*cuts, *(slice(-m) for m in range(1, end))] if fewest else ():
        names = _restored([column[cut] for column in columns], labels)
        if (unmatched := by_name(labels, names).count(-1)) < fewest:
            best, fewest = names, unmatched
    return best if fewest <= len(labels) / 2 else plain


def _restored(classes: Sequence[str], labels: Sequence[str]) -> list[str]:
    """Undo what programs do to a column's name, as R makes ``very.low`` and ``X.1``."""
    dotted = {
        re.sub(r"[\W_]", ".", label if label[0].isalpha() else f"X{label}").casefold(): label
        for label, found in zip(labels, by_name(labels, classes), strict=True)
        if label and found < 0
    }
    free = set(classes).difference(labels)
    return [dotted.pop(c.replace("_", ".").casefold(), c) if c in free else c for c in classes]


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(names: Iterable[str], most: int = 8) -> str:
    """Quote a few names, and count the rest."""
    names = list(names)
    if len(names) <= most:
        return ", ".join(map(quoted, names))
    return f"{listed(names[: most - 2])}, ..., {quoted(names[-1])} ({len(names):,} in all)"
