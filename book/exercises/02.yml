ex-02-third:
  minutes: 10

ex-02-fewest:
  minutes: 20

ex-02-classwise:
  minutes: 40
  starter: |
    rotations = np.array([np.roll([0.5, 0.3, 0.2], k) for k in range(3)])
    forecasts = np.vstack([rotations, rotations[:, ::-1]])

    truths = ...  # the true posterior for each of the six forecasts, shape (6, 3)
    by_class = ...  # `metrics.classwise_ece` on rows whose labels follow your truths
  check: |
    truths = np.asarray(truths, float)
    expect(truths.shape == (6, 3), "`truths` needs a row of three probabilities for each forecast.")
    expect(
        (truths > -1e-9).all() and np.allclose(truths.sum(axis=1), 1),
        "Each row of `truths` must be a posterior: no entry below 0, and a sum of 1.",
    )
    for k, q in itertools.product(range(3), [0.5, 0.3, 0.2]):
        share = truths[np.isclose(forecasts[:, k], q), k].mean()
        expect(
            np.isclose(share, q),
            f"When class {k} is given {q}, it occurs a share {share:.2f} of the time. Two forecasts "
            "give it that probability, and their errors must cancel.",
        )
    expect(
        not np.allclose(truths[:, 0] * forecasts[:, 1], truths[:, 1] * forecasts[:, 0]),
        "Every class is right, but so is the pair (0, 1). Move probability between those two.",
    )
    expect(by_class < 0.05, "`by_class` should be near 0. Draw labels from `truths`, for many rows.")
  mistakes:
    - {right: "[1, 1, 1, -1, -1, -1]", wrong: "[1, 1, 1, 1, 1, 1]", hint: errors must cancel}

ex-02-separate:
  minutes: 40
  starter: |
    small = problem.split(n_train=500, n_val=0)

    # Shape (test rows, 10, 10): entry [n, i, j] is the probability of i, given that it
    # is i or j.
    separate = ...
    # The probability that each misplaces: half the summed distance from
    # `small.test_posterior`, averaged over the test rows.
    distance = {"45 models, coupled": ..., "one model": ...}
  check: |
    truth = pairwise_probs(small.test_posterior)
    expect(np.shape(separate) == truth.shape, f"`separate` should have the shape {truth.shape}.")
    i, j = np.triu_indices(truth.shape[1], 1)
    expect(
        np.allclose(separate[:, i, j] + separate[:, j, i], 1, atol=1e-4),
        "Fill in both entries of each pair: [n, i, j] and [n, j, i] must sum to 1.",
    )
    expect(
        np.mean((separate[:, i, j] > 0.5) == (truth[:, i, j] > 0.5)) > 0.5,
        "Your models back the wrong class of most pairs, so two columns seem to be swapped. "
        "The first column of `predict_proba` belongs to the smaller label.",
    )
    single = LogisticRegression().fit(small.train_x, small.train_y).predict_proba(small.test_x)
    coupled = couple(separate, method="least-squares")
    for name, q in [("45 models, coupled", coupled), ("one model", single)]:
        right = abs(q - small.test_posterior).sum(axis=1).mean() / 2
        expect(right < 0.35, "Train each model on the rows of its own two classes, and no others.")
        compare(
            f"distance[{name!r}]", right, "Compare whole posteriors with the true ones.",
            within=0.015, known=[(2 * right, "Halve the sum, which counts what has moved twice.")],
        )
  mistakes:
    - right: "separate[:, i, j], separate[:, j, i] ="
      wrong: "separate[:, j, i], separate[:, i, j] ="
      hint: two columns seem to be swapped
