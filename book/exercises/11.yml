ex-11-design:
  minutes: 20
  starter: |
    def naive_size(design_effect):
        """The true size, in per cent, of a two-sided 5% test that ignores the groups."""
        return ...
  check: |
    for effect in (8, 2, 1):
        right = 200 * norm.sf(1.96 / np.sqrt(effect))
        compare(
            f"naive_size({effect})", right, "How widely does the naive z really vary?", within=0.1,
            known=[
                (right / 2, "The test rejects in both tails."),
                (200 * norm.sf(1.96 / effect), "The design effect multiplies a variance: take its root."),
            ],
        )
  mistakes:
    - {right: "np.sqrt(design_effect)", wrong: design_effect, hint: take its root}

ex-11-planning:
  minutes: 30
  starter: |
    needed = ...  # rows, for `reference` against `model`
    # The power on that many rows, as a fraction of a few hundred calls of `run`.
    achieved = ...
  check: |
    d = stats.kl_divergence_test(reference, model).observed / len(model)
    right = (norm.isf(0.05) + norm.isf(0.2)) ** 2 / (2 * d)
    compare(
        "needed", right, "The mean of S moves from -D to +D, and its variance is 2D, with D = N d.",
        within=0.05 * right,
        known=[((1.96 + norm.isf(0.2)) ** 2 / (2 * d), "The log-ratio test is one-sided.")],
    )
    compare("achieved", 0.8, "Power is measured on labels drawn from `reference`.", within=0.1)
  mistakes:
    - {right: "norm.isf(0.05)", wrong: "1.96", hint: one-sided}

ex-11-floor:
  minutes: 25
  starter: |
    # The statistic for each of 1,000 sets of labels drawn from `confident`. A row's
    # residual is the log-probability of its label, minus what the model expects that to
    # be.
    z = ...
  check: |
    z = np.asarray(z, float)
    expect(z.ndim == 1 and len(z) >= 200, "`z` should hold one statistic for each of many runs.")
    expect(np.median(z) > 0, "Subtract from each log-probability its expectation under the model.")
    expect(
        0.45 < np.mean(abs(z) > 1.96) < 0.9,
        "Divide the sum of each run's residuals by the root of their sum of squares, and draw new "
        "labels for every run.",
    )
  mistakes:
    - {right: "logs - (confident * logs).sum(axis=1, keepdims=True)", wrong: logs, hint: its expectation}

ex-11-algorithms:
  minutes: 20
