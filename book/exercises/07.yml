ex-07-useless:
  minutes: 10

ex-07-exchange:
  minutes: 25
  starter: |
    # The images that cross-entropy needs, without a temperature (False) and with one
    # (True).
    worth = {False: ..., True: ...}
  check: |
    for scaled, rows in by_examples.scores.groupby("scaled"):
        nll = rows.pivot_table("nll", "n_train", "method")
        curve, goal = nll["cross-entropy"], nll["cpc"][n_few]
        right = np.exp(np.interp(goal, curve[::-1], np.log(curve.index[::-1])))
        linear = np.interp(goal, curve[::-1], curve.index[::-1])
        compare(
            f"worth[{scaled}]", right,
            "Average the NLL over the seeds. `np.interp` needs increasing values, and the NLL falls.",
            within=0.03 * right,
            known=[(linear, "Interpolate the logarithm of the number of images.")],
        )
  mistakes:
    - {right: "[::-1]", wrong: "", hint: needs increasing values}

ex-07-confound:
  minutes: 30
  starter: |
    # The ECE with 6 classes and with 26, as fractions, averaged over a few seeds.
    in_all = [..., ...]  # with 260 rows in all
    for_each = [..., ...]  # with 40 rows of each class
  check: |
    expect(0 < min(in_all) <= max(in_all) < 1, "Give each ECE as a fraction, and not in per cent.")
    expect(
        in_all[1] > in_all[0] + 0.05,
        "With 260 rows in all, expect a clear gap. Put 6 classes first, and average a few seeds.",
    )
    expect(
        for_each[1] < in_all[1] - 0.05,
        "`n_train` counts the rows of all the classes together, so 40 of each is 40 times C.",
    )
  mistakes:
    - {right: "40 * C", wrong: "40", hint: all the classes together}
