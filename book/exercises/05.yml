ex-05-arrows:
  minutes: 20

ex-05-reach:
  minutes: 15
  starter: |
    pair = np.array([0.0, 40.0])

    short_value = ...  # the BEC from `series_bec`, with a reach of 30
  check: |
    compare(
        "short_value", 10, "The reach is the spread plus the margin.", within=0.01,
        known=[(20, "That is the true value. Pass the margin that makes the reach 30.")],
    )
    compare(
        "short_gradient", [0.5, -0.5], "It is the second value that `series_bec` returns.",
        within=0.01, known=[([-0.5, 0.5], "That is the true gradient. Is the series rising at 40?")],
    )
  mistakes:
    - {right: "margin=-10", wrong: "margin=30", hint: the true value}

ex-05-wide:
  minutes: 25
  starter: |
    wide = np.sort(60 * np.random.default_rng(2).normal(size=500))

    # BEC for these logits by the formula, which `library(wide)[0]` should confirm.
    limit = ...
  check: |
    right = (2 * np.arange(1, 501) - 501) @ wide / (500 * 499)
    compare(
        "limit", right, "The k of the formula counts from 1, and the logits rise.", within=0.05,
        known=[(right * 500 * 499, "That is the sum. BEC is its mean over the m (m - 1) ordered pairs.")],
    )
  mistakes:
    - {right: " / (500 * 499)", wrong: "", hint: ordered pairs}

ex-05-sample:
  minutes: 30
  starter: |
    # For each number of partners: the norm of the error in `force`, over the norm of
    # `force`.
    sampling_error = {4: ..., 64: ..., 1024: ...}
  check: |
    expect(
        sampling_error[1024] < sampling_error[4] / 2,
        "The error should fall as k grows. The force is a sum over all the logits, so multiply the "
        "mean over the partners by their number, and check its sign.",
    )
    for k in (4, 64, 1024):
        expect(
            0.3 < sampling_error[k] * np.sqrt(k) < 3,
            f"The error for k = {k} is not of the expected size. Draw the partners with "
            "replacement, and divide by the norm of `force`.",
        )
  mistakes:
    - {right: "len(x) * np.tanh", wrong: np.tanh, hint: a sum over all the logits}
