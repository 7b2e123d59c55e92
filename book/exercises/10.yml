ex-10-temperature:
  minutes: 25

ex-10-symmetry:
  minutes: 30
  starter: |
    # z from D alone, for each model against the true one. D is in
    # `separation.results["true", name].observed`.
    approximations = {name: ... for name in dropped}
    threshold = ...  # the D above which the test rejects at 5%, on two sides
  check: |
    for name in dropped:
        D = separation.results["true", name].observed
        compare(
            f"approximations[{name!r}]", np.sqrt(D / 2), "z is D divided by sigma.", within=0.01,
            known=[(np.sqrt(2 * D), "That is sigma. z is D divided by it.")],
        )
    compare("threshold", 2 * 1.96**2, "Solve your formula for the D at which z = 1.96.", within=0.1)
  mistakes:
    - {right: "observed / 2", wrong: "observed * 2", hint: That is sigma}

ex-10-logarithm:
  minutes: 35
  starter: |
    # `stats.paired_test` of your model against `base`, on the test rows of
    # `split(seed=0)`.
    naive = ...  # without groups
    grouped = ...  # with them
  check: |
    curved = {
        mode: terms | {"TIME": np.log(table[terms["TIME"]].clip(lower=1))}
        for mode, terms in utilities.items()
    }
    ours = choice.specify(table, curved, choice="MODE", availability={"car": "CAR_AV"}, group="ID")
    # The chapter's own rows, whichever seed split them.
    known = np.isin(ours.groups, test.groups)
    fitted = choice.fit_logit(ours.take(np.flatnonzero(~known)))
    pair = fitted.predict(ours.take(np.flatnonzero(known))), base.predict(test), test.labels
    alone = abs(stats.paired_test(*pair).statistic)
    compare(
        "abs(naive.statistic)", alone,
        "Take the logarithm of all three modes' times, fit on the training rows, and compare with "
        "`base` on the real labels, `test.labels`.", within=0.02,
    )
    compare(
        "abs(grouped.statistic)", abs(stats.paired_test(*pair, groups=test.groups).statistic),
        "The groups are the respondents, `test.groups`.", within=0.02,
        known=[(alone, "This test still treats the rows as independent. Pass `groups=test.groups`.")],
    )
  mistakes:
    - {right: "test.labels", wrong: labels, hint: the real labels}

ex-10-deploy:
  minutes: 35
  starter: |
    # The NLL of the mixture on the test rows, when no respondent's own rows chose their
    # weight.
    honest = ...
  check: |
    mixtures = (w * rivals["logit"] + (1 - w) * rivals["CE"] for w in np.linspace(0, 1, 201))
    optimistic = min(cpc.metrics.nll(mixture, test.labels) for mixture in mixtures)
    expect(
        honest > optimistic + 1e-5,
        "That is as good as the weight chosen on all the test rows, so some rows still choose their "
        "own weight. Choose it on some respondents, score the others, and then swap them.",
    )
    expect(
        honest < optimistic + 0.04,
        "That is too high. Give the mean NLL over all the test rows, with the weight on the logit.",
    )
  mistakes:
    - {right: "values[~half]", wrong: "values[half]", hint: choose their own weight}
