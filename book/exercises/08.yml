ex-08-focal:
  minutes: 20
  starter: |
    slope = ...  # of the expected focal loss at p = 0.9, with gamma = 1
    best = ...  # the p with the least expected loss, found numerically
  check: |
    compare(
        "slope", 0.94,
        "Class 1 costs -(1 - p) ln p and class 0 costs -p ln(1 - p). Weight them by 0.9 and 0.1.",
        within=0.02,
        known=[
            (0, "That is the slope of cross-entropy. The factors (1 - p) and p depend on p too."),
            (-0.94, "The sign is wrong: a loss has minus the logarithm."),
        ],
    )
    compare("best", 0.77, "Search p from 0 to 1 for the least expected loss.", within=0.012)
  mistakes:
    - {right: "0.1 * p * np.log", wrong: "0.1 * (1 - p) * np.log", hint: class 0 costs}

ex-08-kinds:
  minutes: 15
  starter: |
    # A row for each corruption, indexed by its name, with the columns "accuracy" and
    # "confidence": means over the seeds, in per cent.
    kinds = ...
  check: |
    rows = main.shift_scores.query("method == 'cross-entropy' and severity == 5")
    raw, right = (
        100 * part.groupby("corruption")[["accuracy", "confidence"]].mean()
        for _, part in rows.groupby("scaled")
    )
    expect(set(kinds.index) == set(right.index), "Index the rows by the corruptions at severity 5.")
    compare(
        'kinds[["accuracy", "confidence"]].sort_index()', right,
        "Keep only the rows with method 'cross-entropy', scaled true and severity 5.", within=0.51,
        known=[(raw, "These are the scores without a temperature. Select by the column `scaled`.")],
    )
  mistakes:
    - {right: " and scaled", wrong: "", hint: scaled true}

ex-08-timid:
  minutes: 15
