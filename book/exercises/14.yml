ex-14-ask:
  minutes: 10

ex-14-brier:
  minutes: 15

ex-14-shift:
  minutes: 20
  starter: |
    # The estimated and the observed share of train journeys, on each group's test rows.
    found = {"No ticket": (..., ...), "Ticket": (..., ...)}
  check: |
    for name, rows in {"No ticket": test & ~ticket, "Ticket": test & ticket}.items():
        compare(
            f"found[{name!r}][0]", estimate_prior(log_odds["Logistic"][rows], prior),
            "`estimate_prior` takes log-odds, and the prior that the model was trained with.",
            within=0.01,
        )
        compare(f"found[{name!r}][1]", y[rows].mean(), "Use the group's test rows.", within=0.005)
  mistakes:
    - {right: 'log_odds["Logistic"]', wrong: 'raw["Logistic"]', hint: takes log-odds}

ex-14-classes:
  minutes: 30
  starter: |
    # Means over a few hundred draws of held-out and new rows, as in the chapter.
    other = ...  # the share of the other journeys whose set holds the label
    by_train = ...  # the same for train journeys
    size = ...  # the number of classes in a set
  check: |
    aim = conformal_sets.__defaults__[0] / 100
    for name in ("by_train", "other"):
        compare(
            name, aim + 0.01,
            "Give each class its own cut-off, from the held-out rows that have that label.",
            within=0.035,
        )
    expect(1 < size < 2, "`size` is the mean number of classes in a set, out of two.")
  mistakes:
    - {right: "held[y[held] == c]", wrong: held, hint: its own cut-off}
