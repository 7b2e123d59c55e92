"""One score a row: the probability of one of two classes, or the confidence in the top one."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from cpc._arrays import Floats
from cpc._matching import another_matching_fits, far_ahead
from cpc._names import by_name, class_of, folded, listed, ordered_pair, quoted
from cpc.report._reader import _roles as roles
from cpc.report._reader._build import read_scores
from cpc.report._reader._layout import Layout
from cpc.report._reader._long_form import refuse_long_form
from cpc.report._reader._predictions import ReadOptions, TopPredictions
from cpc.report._reader._table import FEW_ROWS, MISSING, Table, Text
from cpc.report._reader._values import in_range

_IF_TOP = (
    "If it is the confidence in each row's predicted class, name the column of those classes with "
    "--predicted and the true ones with --label, or a right-or-wrong column with --correct."
)
_TWO_WAYS = f"can be read in two ways. {_IF_TOP} If it scores one class, name that with --positive."


def one_score_layouts(
    table: Table, layout: Layout, options: ReadOptions
) -> tuple[list[Layout], str]:
    """List what the score may mean, with what to say if the data cannot choose."""
    label, name = table.text(layout.truth[0], options.codes), table.roles[layout.scores[0]]
    graded, many = layout.correct in layout.truth, len(label.distinct) > 2
    layout = with_kind(table, layout, is_top=many or graded)
    second = read_scores(table, layout)[0][:, 1]
    values = expit(second) if layout.kind == "logits" else second
    if not (options.positive or options.weight or options.count):
        refuse_long_form(table, layout, values)
    high = bool(values.min() >= 0.5)
    top = replace(layout, predicted=find_predicted(table, layout, options, either=many or high))
    guesses = None if top.predicted is None else table.text(top.predicted).decoded(options.codes)
    if graded:
        grades, classes = replace(layout, predicted=None), replace(top, correct=None)
        if options.correct or not guesses or guesses.distinct != label.distinct:
            return [grades], ""
        doubt = grade_or_class(label.name, f" --predicted {guesses.name!r}")
        return [classes] if options.label and options.predicted else [grades, classes], doubt
    if options.predicted or options.correct:
        return [top], ""

    stated = options.positive or class_in_name(name, label.distinct)
    follows = guesses is not None and follows_threshold(values, guesses)
    may_be_top = not stated and layout.kind != "logits" and (guesses or layout.correct is not None)
    # Confidences that take many values would not sort two predicted classes by accident.
    telling = len(set(values[:1000])) > 20 and np.bincount((guesses or label).codes).min() >= 10
    sorts = len((guesses or label).distinct) == 2 and (telling or options.columns) and not many
    if may_be_top and not (follows and (sorts or not high)):
        rivals = [] if many or high or len((guesses or label).distinct) > 2 else label.distinct
        binary = [_binary(layout, label, name, positive) for positive in rivals]
        return [top, *binary], f"{quoted(name)} {_TWO_WAYS}"
    layout = _binary(layout, label, name, stated)
    _check_binary(table, layout, values, label, options, settled=bool(stated or follows))
    return [layout], ""


def _check_binary(
    table: Table,
    layout: Layout,
    values: Floats,
    label: Text,
    options: ReadOptions,
    *,
    settled: bool,
) -> None:
    """Refuse to take ``values`` for the second class's probability against the data."""
    name = table.roles[layout.scores[0]]
    happened = np.array(by_name(label.values, layout.classes))[label.codes] == 1

    def rises(scores: Floats) -> bool:
        return far_ahead((happened - happened.mean()) * (scores - scores.mean()))

    # The confidence in one of two classes stops at a half, and says little of which is true.
    high, varied = values.min() >= 0.5, len(set(values[:1000])) > FEW_ROWS
    stops = varied and (values.min() < 0.52 or (len(values) > 5 * FEW_ROWS and not rises(values)))
    like_top = high and values.max() > 0.5 and (stops or far_ahead(values - happened))
    called_so = roles.is_a(name, roles.CONFIDENCE) and not (options.columns and high)
    if (like_top or called_so) and not settled:
        raise ValueError(f"{quoted(name)} {_TWO_WAYS}")
    if not options.positive and rises(-values):
        raise ValueError(
            f"{quoted(name)} is lower for {quoted(layout.classes[1])} than for the other class. "
            "Name the class whose probability it is with --positive."
        )
    for i in set(range(table.frame.shape[1])) - layout.used if options.columns is None else ():
        if table.has_fractions(i) and in_range(table.sample[:, i]).all():
            other = table.numbers([i], strict=False)[:, 0]
            if rises(other) and not rises(values):
                raise ValueError(
                    f"{quoted(table.names[i])} predicts the labels, and {quoted(name)} does not. "
                    "Name the model's column with --columns."
                )


def with_kind(table: Table, layout: Layout, *, is_top: bool) -> Layout:
    """One column of ``--logits`` is log-odds, unless it can only be a log-probability."""
    if layout.kind != "logits":
        return layout
    values, name = table.numbers(layout.scores), table.roles[layout.scores[0]]
    if values.max() <= 0 and (is_top or roles.is_a(name, roles.LOG_PROB)):
        return replace(layout, kind="log-probabilities")
    stops_at_zero = values.max() <= 0 and np.mean(values > -0.1) > 0.05
    bounded = stops_at_zero or (values.min() >= 0 and values.max() <= 1)
    if bounded and len(values) >= 20 and not re.search("logit|odds", name.casefold()):
        raise ValueError(
            f"{quoted(name)} does not range as log-odds do. For probabilities, leave out --logits. "
            "Call a column of their logarithms 'logprob', and one of log-odds 'logit'."
        )
    return layout


def find_predicted(
    table: Table, layout: Layout, options: ReadOptions, *, either: bool
) -> int | None:
    """Find the column of predicted classes. ``either`` admits names that may mean the truth."""
    classes = table.text(layout.truth[0], options.codes).distinct
    for kind in [roles.PREDICTED, roles.MAYBE_PREDICTED, *[roles.EITHER] * either]:
        like = set(roles.all_like(table.roles, kind)) - layout.used
        found = [i for i in sorted(like) if not table.text(i).has_fractions()]
        found = [
            i for i in found if table.text(i).decoded(options.codes).distinct & classes
        ] or found
        found = [i for i in found if class_of(table.roles[i])[1] == "1"] or found  # pred1, pred2
        if layout.predicted is not None or not found:
            continue
        needed = either and layout.correct is None and not options.positive
        if needed and any((table.text(i).codes != table.text(found[0]).codes).any() for i in found):
            raise ValueError(
                f"any of {listed(table.names[i] for i in found)} could hold the predicted "
                "classes. Name the column with --predicted."
            )
        pattern, rank = class_of(table.roles[found[0]])
        ranks = [class_of(name) for name in table.roles]
        return ranks.index((pattern, "0")) if rank == "1" and (pattern, "0") in ranks else found[0]
    return layout.predicted


def columns_like_labels(table: Table, layout: Layout, skip: Iterable[int] = ()) -> list[Text]:
    """The unused columns that vary, and hold mostly the labels' own values."""
    classes = table.text(layout.truth[0]).distinct
    free = set(range(table.frame.shape[1])).difference(layout.used, skip)
    texts = (table.text(i) for i in sorted(free) if not table.has_fractions(i))
    return [t for t in texts if 1 < len(t.distinct) < 2 * len(t.distinct & classes)]


def follows_threshold(values: Floats, predicted: Text) -> bool:
    """Whether a threshold on the score gives the predictions, as from "no" to "yes"."""
    order = sorted(predicted.distinct)
    high = np.array([folded(value) in order[-1:] for value in predicted.values])[predicted.codes]
    return len(order) <= 2 and bool(values[~high].max(initial=0) <= values[high].min(initial=1))


def class_in_name(name: str, classes: set[str]) -> str | None:
    """The class that ends a score's name, as in ``p_spam``, ``probNo`` or ``p-1``."""
    stem, pair = class_of(name)[1], ordered_pair(classes)
    stated = [name, stem, class_of(stem)[1], *[name.removeprefix("p")] * (not roles.is_side(name))]
    stated += pair[:1] * (stem.casefold() in ("0", "false", "no", "neg", "negative"))
    known = sorted(pair or classes)
    found = [folded(text) for text in stated if folded(text) in known]
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    for i, word in enumerate(words):
        found += [n for n in known if roles.bare(n) == "".join(words[i:]) and word.isalpha()]
        if word in ("no", "non", "not"):  # p_not_spam is not the probability of spam
            break
    if found[:1] == ["1"] and pair == ["1", "2"]:
        raise ValueError(
            f"{quoted(name)} may count the classes from 0. Name its own with --positive."
        )
    return found[0] if found and len(known) <= 2 else None


def _binary(layout: Layout, label: Text, name: str, positive: str | None) -> Layout:
    keys = label.renamed(map(folded, label.values))
    counts = Counter(dict(zip(keys.values, np.bincount(keys.codes).tolist(), strict=True)))
    seen = [key for key, _ in counts.most_common() if key not in MISSING][:2]
    keys.indices(
        by_name(keys.values, seen),
        f"is a third class beside {listed(seen)}, but only {quoted(name)} holds predictions. "
        f"Correct the label, or give a column for each class. {_IF_TOP}",
    )
    if not (pair := ordered_pair(seen)) and not positive:
        raise ValueError(
            f"the labels are {listed(sorted(seen))}, and nothing says which class the column "
            f"{quoted(name)} predicts. Name it with --positive."
        )
    if (scored := folded(positive or pair[1])) not in seen and len(seen) == 2:
        raise ValueError(f"--positive names {quoted(scored)}, but the labels are {listed(seen)}.")
    other = next((key for key in seen + pair if key != scored), f"not {scored}")
    spelling = {folded(value): value for value in label.values[::-1] if not value[-1:].isdigit()}
    classes = (spelling.get(other, other), spelling.get(scored, scored))
    return replace(layout, classes=classes, predicted=None, correct=None)


def grade_or_class(name: str, also: str = "") -> str:
    return (
        f"{quoted(name)} may say whether each prediction was right, or hold the true classes. Add "
        f"--correct {name!r} for the first, or --label {name!r}{also} for the second."
    )


def check_top(found: TopPredictions, table: Table, layout: Layout) -> None:
    """Refuse a top-1 reading that no option asked for, if the data speak against it."""
    flags = {"--predicted": layout.predicted, "--correct": layout.correct}
    confirm = next(f"{flag} {table.names[i]!r}" for flag, i in flags.items() if i is not None)
    name, count = table.names[layout.scores[0]], len(found.classes)
    # A top class has at least its share, and a class under a half is seldom the true one.
    low = found.correct[found.confidence < (0.9 / count if count else 0.5)]
    if low.sum() - len(low) / 2 > np.sqrt(len(low)) and not roles.is_a(name, roles.CONFIDENCE):
        raise ValueError(
            f"{quoted(name)} is too low for the confidence in predictions that are so often right. "
            "If it scores one class, name that with --positive, and the true classes with --label. "
            f"Otherwise add {confirm}."
        )
    numbered = count and found.classes[0].isdecimal() and layout.weight is None
    if numbered and found.labels is not None and found.predicted is not None:
        rows = np.random.default_rng(0).permutation(len(found.labels))[: 4_000_000 // count]
        if another_matching_fits(found.labels[rows], found.predicted[rows, None] == range(count)):
            raise ValueError(
                "the labels fit the predicted classes far better in another order. Number the "
                f"classes alike in both columns or, if they already are, add {confirm}."
            )
