ex-01-cancel:
  minutes: 15
  starter: |
    # The model's ECE with 20 bins and with one, as fractions.
    ece_by_bins = {20: ..., 1: ...}
  check: |
    compare(
        "ece_by_bins[20]", 0.2, "Weight the gap of each occupied bin by its share of the rows.",
        known=[
            (0, "Take the size of each bin's gap before you add, or the two gaps cancel."),
            (0.4, "Weight each bin's gap by its share of the rows, which is a half."),
        ],
    )
    compare("ece_by_bins[1]", 0, "One bin has one accuracy and one mean confidence, over all rows.")
  mistakes:
    - {right: "[0] * 35 + [1] * 15", wrong: "[1] * 35 + [0] * 15", hint: each bin's gap}

ex-01-rows:
  minutes: 10
  starter: |
    needed = ...  # the number of rows that the square-root law predicts
  check: |
    compare(
        "needed", 67_240, "The floor is proportional to 1 / sqrt(rows).", within=2000,
        known=[(8200, "To halve the floor takes four times the rows: square the ratio.")],
    )
  mistakes:
    - {right: "(4.1 / 0.5) ** 2", wrong: "4.1 / 0.5", hint: square the ratio}

ex-01-optimum:
  minutes: 25

ex-01-repair:
  minutes: 30
  starter: |
    posterior, y = perfect_model(20_000, np.random.default_rng(5))
    held_out = np.arange(20_000) < 10_000  # fit the temperature on these rows

    distorted = ...  # your model's logits, with the shape of `posterior`
    # Its `ece_uncertainty` on the other rows, after temperature scaling.
    after_one = ...
  check: |
    expect(np.shape(distorted) == posterior.shape, "`distorted` needs a logit for each row and class.")
    scaled = cpc.posthoc.fit_temperature(distorted[held_out], y[held_out]).apply(distorted)
    left = metrics.Reliability().update(scaled[~held_out], y[~held_out])
    expect(
        left.ece > 2 * left.floor,
        "A temperature repairs this model. It undoes any one factor on all the logits, so try "
        "distorting different rows in different ways.",
    )
    compare(
        "after_one.ece", left.ece, "Scale first, and then score the rows outside `held_out`.",
        within=0.001,
    )
  mistakes:
    - {right: "3, 1 / 3)", wrong: "3, 3)", hint: A temperature repairs this model}
