"""One set of predictions, in random layouts: the same figures or a refusal, and never others."""

import numpy as np
import pandas as pd
from scipy.special import logit, softmax

WORDS = ["cat", "sea lion", "Pêche", "car", "Bus", "walk", "tie", "H1", "b", "x-ray", "ox", "yak"]
PATTERNS = ["{}", "p_{}", "prob{}", "P({})", ".pred_{}", "{}_score", "xgb {}"]


def random_file(rng):
    """A table, the options that its owner would think of, and the top label's true record."""
    pick = lambda *choices: choices[rng.integers(len(choices))]  # noqa: E731
    count, n = pick(2, 2, 3, 5, 12), 400
    logits = 2 * rng.normal(size=(n, count)) + pick(0, 1) * rng.normal(size=count)
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    probs = softmax(pick(0.7, 1, 2) * logits, axis=1)
    start, words = pick(0, 1), rng.permutation(WORDS)[:count]
    numbers = np.arange(count) + start
    names = pick(words, numbers, rng.permutation(numbers), *[["no", "yes"]] * (count == 2))
    names, options = np.array(names).astype(str), {}
    # Codes may count the columns as the model had them, and not as the file has.
    spelt = pick(names, np.char.upper(names), numbers, numbers.astype(float))
    pattern, form = (
        pick(*PATTERNS),
        pick("wide", "wide", "outcomes", "top", "ranked", "one", "long"),
    )
    label = {pick("label", "Target", "y_true", "obs"): spelt[labels]}
    if form in ("wide", "outcomes"):
        kind = pick("probs", "probs", "percent", "logits")
        values = {"probs": probs, "percent": 100 * probs, "logits": np.log(probs) + 1.5}[kind]
        table, options = (
            {pattern.format(c): values[:, i] for i, c in enumerate(names)},
            {"logits": kind == "logits"},
        )
        outcome = pick(f"{pattern}_outcome", "is {}")
        hot = {
            outcome.format(c): (labels == i).astype(pick(int, bool)) for i, c in enumerate(names)
        }
        table |= hot if form == "outcomes" else label
        table |= pick({}, {"pred": spelt[probs.argmax(axis=1)], "confidence": probs.max(axis=1)})
    elif form == "one" and count == 2:
        side, odds = pick(0, 1), pick(False, True)
        name = pick("score", "risk", "p", f"p_{spelt[side]}")
        table, options = (
            {name: logit(probs[:, side]) if odds else probs[:, side], **label},
            {"logits": odds},
        )
        table |= pick({}, {"pred": spelt[probs.argmax(axis=1)]})
    elif form == "long":
        chosen = np.eye(count, dtype=int)[labels].ravel()
        table = {"alternative": np.tile(names, n), "p": probs.ravel(), "chosen": chosen}
        table |= pick({}, {"case": np.repeat(range(n), count)})
    else:
        ranked = np.sort(probs)[:, ::-1][:, : pick(2, count) if form == "ranked" else 1]
        score = (
            [f"prob{i + 1}" for i in range(count)] if form == "ranked" else [pick("conf", "score")]
        )
        table = dict(zip(score, ranked.T, strict=False)) | label
        table[pick("pred", "Prediction", "y_pred", "guessed")] = spelt[probs.argmax(axis=1)]
    frame = pd.DataFrame(table)
    if form != "long":
        more = {"id": range(n), "age": rng.integers(90, size=n), "sex": rng.integers(2, size=n)}
        frame = frame.assign(**{name: values for name, values in more.items() if pick(0, 1)})
        frame = pick(
            frame, frame.sample(frac=1, random_state=0), frame.sort_values(frame.columns[0])
        )
    # Moving such columns could leave no sign that the labels do not mean their names.
    if spelt.dtype.kind == "U" or not names[0].isdecimal() or (names == numbers.astype(str)).all():
        frame = frame[pick(frame.columns, rng.permutation(frame.columns))]
    dialect = pick({}, {"sep": "\t"}, {"sep": ";", "decimal": ","})
    content = pick(frame.to_csv(index=pick(False, True), **dialect), frame.to_parquet())
    return content, options, probs.max(axis=1), probs.argmax(axis=1) == labels


def test_every_layout_gives_the_same_figures_or_is_refused(read):
    refused, wrong, cases = 0, [], 400
    for seed in range(cases):
        content, options, confidence, correct = random_file(np.random.default_rng(seed))
        try:
            found = read(content, **options)
        except ValueError:
            refused += 1
            continue
        wanted = np.sort(confidence * np.where(correct, 1, -1))
        got = np.sort(found.confidence * np.where(found.correct, 1, -1))
        if got.shape != wanted.shape or not np.allclose(got, wanted):
            wrong.append(seed)
    assert wrong == []
    assert refused < cases / 2
