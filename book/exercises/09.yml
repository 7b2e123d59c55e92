ex-09-witnesses:
  minutes: 15

ex-09-order:
  minutes: 25
  starter: |
    fit, test = slice(0, 25_000), slice(25_000, None)

    # The members' logits are 2 * readings, so the overconfident ones are 4 * readings.
    # The ECE on the test rows, with the temperature first and with it last.
    errors = [..., ...]
  check: |
    def scale(logits):
        return cpc.posthoc.fit_temperature(logits[fit], labels[fit]).apply(logits[test])

    first = np.mean([scale(4 * reading) for reading in readings], axis=0)
    last = scale(np.log(softmax(4 * readings, axis=2).mean(axis=0)))
    compare(
        "errors[0]", metrics.ece(first, labels[test]),
        "Fit a temperature to each member, and then average their probabilities.", within=0.003,
    )
    compare(
        "errors[1]", metrics.ece(last, labels[test]),
        "Average the probabilities, not the logits. Then fit the temperature to the logarithm of "
        "that average.", within=0.003,
    )
  mistakes:
    - right: "np.log(cpc.posthoc.ensemble(softmax(4 * readings, axis=2)))"
      wrong: "4 * readings.mean(axis=0)"
      hint: Average the probabilities

ex-09-pool:
  minutes: 25
  starter: |
    # describe("pooled", probs), where probs is the posterior given all three readings.
    pooled = ...
  check: |
    right = metrics.Reliability().update(softmax(2 * readings.sum(axis=0), axis=1), labels)
    expect(
        pooled.confidence > right.confidence - 0.002,
        "This is less confident than the exact posterior. Independent evidence multiplies: what "
        "does that do to the members' logits, 2 * readings?",
    )
    compare(
        "pooled.confidence", right.confidence,
        "It is too confident: count each member's logits, 2 * readings, once.", within=0.002,
    )
    compare("pooled.accuracy", right.accuracy, "Use all three readings.", within=0.002)
  mistakes:
    - {right: "readings.sum(axis=0)", wrong: "readings.mean(axis=0)", hint: evidence multiplies}
