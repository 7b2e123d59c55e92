ex-15-smoothing:
  minutes: 15

ex-15-position:
  minutes: 20
  starter: |
    # For each document, in points: confidence minus accuracy on its last 16 tokens,
    # minus the same on its first 16. `untouched["confidence"]` and
    # `untouched["correct"]` have a row for each.
    change = ...
  check: |
    gaps = 100 * (np.array(untouched["confidence"]) - untouched["correct"])
    right = gaps[:, -16:].mean(axis=1) - gaps[:, :16].mean(axis=1)
    expect(
        np.shape(change) == right.shape,
        "Keep one number for each document. Tokens of one document are not independent, so the "
        "interval must come from the spread between documents.",
    )
    compare(
        "change", right, "Average each document's gap over the 16 tokens.", within=0.1,
        known=[(-right, "The sign is wrong: late minus early, of confidence minus accuracy.")],
    )
  mistakes:
    - {right: "mean(axis=1)", wrong: "ravel()", hint: one number for each document}

ex-15-abstain:
  minutes: 20
  starter: |
    # The total points, raw and with a temperature, from the probabilities in
    # `option_probs`.
    earned = {name: [..., ...] for name in option_probs}
  check: |
    def points(probs, threshold):
        worth = np.where(probs.argmax(axis=1) == answers, 1, -9)
        return worth[probs.max(axis=1) > threshold].sum()

    for name, pair in option_probs.items():
        compare(
            f"earned[{name!r}]", [points(p, 0.9) for p in pair],
            "Answer only where the expected points, c - 9 (1 - c), are above 0.",
        )
  mistakes:
    - {right: "> 0.9", wrong: "> 0.5", hint: expected points}

ex-15-weaker:
  minutes: 25
  starter: |
    # A table like `search`, indexed by loss and strength, for the runs of seed 0 in
    # `trials`. Its columns are "validation NLL", the lowest of any epoch, and "test
    # NLL", when stopped there.
    stopped = ...
  check: |
    for run in (run for run in trials if run["seed"] == 0):
        row = f"stopped.loc[{(run['loss'], run['strength'])!r}]"
        curve = [read(epoch)["NLL"] for epoch in run["validation"]]
        compare(
            f"{row}['validation NLL']", min(curve), 'Read every epoch of `run["validation"]`.',
            within=0.006, known=[(curve[-1], "That is the last epoch. Take the lowest of them all.")],
        )
        compare(
            f"{row}['test NLL']", read(run["stopped"]["raw"])["NLL"],
            'The test scores of the best epoch are in `run["stopped"]["raw"]`.', within=0.006,
        )
  mistakes:
    - right: 'min(read(epoch)["NLL"] for epoch in run["validation"])'
      wrong: 'read(run["validation"][-1])["NLL"]'
      hint: the last epoch
