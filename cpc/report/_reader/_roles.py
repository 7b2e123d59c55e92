"""What a column's name says about its role."""

import re
from collections.abc import Sequence

from cpc._names import listed, quoted, tidy


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


LABEL = _any_of(
    "labels? targets? y y(true|test|val) true truth true(labels?|class) class classlabel "
    "actual(label|class)? groundtruth gt gold(label)? outcome observed obs choice"
)
CORRECT = _any_of(
    "(top1|answer|model|pred|prediction)?(is|was)?correct(ness|top1)? (is)?(right|hit) "
    "(exact)?match em acc accurac(y|ies)"
)
RARER_LABEL = _any_of(
    "(true|gold|gt|correct|actual|label|class|target)(label|class|category|answer|ids?|idx|index|y)"
    " answers? reference expected chosen"
)
PREDICTED = _any_of(
    "y?(preds?|predict(ed|ions?)?)(labels?|class(es)?|answer|idx)? yhat argmax guess top1 "
    "(top1?|model)(label|class|answer|pred|prediction) (label|class)pred(icted)?"
)
# Beside a single score, and only there, a name such as pred_cat cannot be a class's column.
MAYBE_PREDICTED = _any_of("pred(?!ictor).* output response scoredlabels? (class|label|guess)1")
# Some programs call their prediction this, and others the truth.
EITHER = _any_of("label class answer choice decision forecast")
CONFIDENCE = _any_of(
    "(model|top1?|max|pred|prediction|predicted)?conf(s|idences?)?(score)? certainty "
    "(max|top1?)(p|proba?s?|probability|softmax|score) (p|prob)max msp"
)
LOGITS = _any_of("logits? logodds logprobs")
LOG_PROB = _any_of(".*logp(rob.*)? .*loglik.*")
PROBS = _any_of("p y?proba?s? probabilit(y|ies) y?pred(icted)?prob(a|s|ability)? y?scores? risk")
SCORE = _any_of(f"{PROBS.pattern} {LOGITS.pattern}")
LIKE_A_SCORE = re.compile(
    r"(?i)(?<![a-z])p(?![a-z])|prob|score|risk|pred(?!ictor)|log.?(it|odds|p)|conf"
)
WEIGHT = _any_of(
    "(sample|sampling|survey|svy|case|row|obs|per|person|hh|final|design|freq|ip[ct]?w|p|f)?"
    "(weights?|wts?|wgts?) ip[ct]?w sw wt(mec|int).*"
)
COUNT = _any_of("counts? freq(uency)? n n(cases|rows|obs)")
_SIDE = _any_of("fold split seed epoch run correct loss entropy margin group")

INDEX = re.compile(r"|index|idx|row|rownames?|level_0|unnamed: ?\d+|\.\.\.1", re.IGNORECASE)
ID = re.compile(r"(?i:(.*[\W_])?u{0,2}id)|.*[a-z]I[Dd]")


def bare(name: str) -> str:
    """Reduce a column's name to its letters and digits, as the patterns above spell them."""
    return re.sub(r"[\W_]", "", name).casefold()


def is_a(name: str, *kinds: re.Pattern[str]) -> bool:
    return any(kind.fullmatch(bare(name)) for kind in kinds)


def all_like(names: Sequence[str], *kinds: re.Pattern[str]) -> list[int]:
    return [i for i, name in enumerate(names) if is_a(name, *kinds)]


def truth_columns(names: Sequence[str]) -> list[int]:
    """The columns that may say what is true: classes if possible, or else right and wrong."""
    return all_like(names, LABEL) or all_like(names, CORRECT) or all_like(names, RARER_LABEL)


def outputs(names: Sequence[str]) -> list[int]:
    """The columns that say what the model predicted, or whether it was right."""
    return all_like(names, PREDICTED, MAYBE_PREDICTED, CORRECT)


def is_side(name: str) -> bool:
    """Whether a column of this name usually stands beside the classes, and is not one."""
    # A lone Y or N is as likely to be a class, one of the alphabet's.
    known = len(name) > 1 and is_a(name, LABEL, PREDICTED, CONFIDENCE, WEIGHT, COUNT, _SIDE)
    return known or bool(INDEX.fullmatch(name) or ID.fullmatch(name))


def find(name: str, names: Sequence[str], option: str) -> int:
    """Find the column or array that an option names, in any letter case if need be."""
    name = tidy(name)
    found = [i for i, other in enumerate(names) if other == name]
    found = found or [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
    if len(found) != 1:
        raise ValueError(
            f"{option} names {quoted(name)}, but {'more than one' if found else 'no'} column has "
            f"that name. There are {listed(names)}."
        )
    return found[0]
