ex-04-shrink:
  minutes: 15

ex-04-undo:
  minutes: 20
  starter: |
    T = ...  # the temperature that brings the top class of `optimum(truth)` back to 0.7
    restored = ...  # the four probabilities at that temperature
  check: |
    from scipy.optimize import brentq

    biased = np.log(optimum(truth))
    right = brentq(lambda T: softmax(biased / T)[0] - 0.7, 0.1, 10)
    compare(
        "T", right, "A temperature acts on logits: take the logarithm of the optimum first.",
        within=0.01, known=[(1 / right, "That is 1 / T. A temperature divides the logits.")],
    )
    compare("restored", softmax(biased / right), "Take the softmax at your T.", within=0.01)
  mistakes:
    - {right: "np.log(optimum(truth))", wrong: "optimum(truth)", hint: take the logarithm}

ex-04-search:
  minutes: 25
  starter: |
    # The weights of CE, BDC and BEC.
    candidates = [(1, 0, 0), (1, 1, 0), (1, 1, 1), (0.1, 1, 1)]

    # What `cpc.lab.holdout_search` returns for these, on the split `small`.
    search = ...
  check: |
    expect(len(search.ece) == 4, "Search over the four candidates, in the order given.")
    expect(
        min(search.accuracy) > 0.3,
        "Accuracy is near chance. Score the logits of `small.val_x` against `small.val_y`.",
    )
    expect(
        np.ptp(search.ece) > 0.03,
        "The candidates score alike, so their weights do not reach the loss. Give `cpc.CPCLoss` "
        "its lambda_ce, lambda_bdc and lambda_bec.",
    )
    expect(
        abs(search.ece[0] - search.ece[1]) < abs(search.ece[0] - search.ece[3]) / 2,
        "Adding BDC should change little. The weights come in the order CE, BDC, BEC.",
    )
  mistakes:
    - right: "cpc.CPCLoss(lambda_ce=ce, lambda_bdc=bdc, lambda_bec=bec)"
      wrong: "cpc.CPCLoss()"
      hint: weights do not reach the loss

ex-04-noise:
  minutes: 20
