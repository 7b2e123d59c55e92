ex-13-log:
  minutes: 20
  starter: |
    # The NLL after the best repair: the pessimist, and the one who never looks.
    lowest = [..., ...]
  check: |
    def entropy(q):
        return -q * np.log(q) - (1 - q) * np.log(1 - q)

    right = np.array([(entropy(0.1) + entropy(0.7)) / 2, entropy(0.4)])
    compare(
        "lowest", right, "A repair replaces each forecast p by q, the share of those days with rain.",
        within=0.005, known=[(right / np.log(2), "Use natural logarithms.")],
    )
  mistakes:
    - {right: '"pessimist, repaired"', wrong: '"pessimist"', hint: replaces each forecast}

ex-13-prior:
  minutes: 20
  starter: |
    # The probability of H on each test row, after you add your offset to `test_z`.
    offset = ...
  check: |
    share = np.mean(letter.train_y == H)
    odds = np.log(share / (1 - share))
    compare(
        "offset", expit(test_z + odds), "Add the log of the prior odds of H in the training rows.",
        within=0.003,
        known=[
            (expit(test_z - odds), "The sign is wrong: H is rare, so its risk must fall."),
            (test_z + odds, "These are log-odds. Turn them into probabilities with `expit`."),
        ],
    )
  mistakes:
    - {right: "test_z + np.log", wrong: "test_z - np.log", hint: The sign is wrong}

ex-13-training:
  minutes: 20
  starter: |
    misled = ...  # what `fit_calibrator` returns for the network's training images
    after = ...  # the test NLL after that repair
    on_training = ...  # the same NLL for the nearest-neighbour model
  check: |
    right = metrics.nll(misled.apply(test), test_y)
    expect(
        right > untouched - 0.01,
        "This repair helps, so it was not fitted on the training images. Get their logits from "
        "`cpc.lab.predict(network, fashion.train_x)`.",
    )
    compare("after", right, "Apply the repair to the logits `test`, and score them.", within=0.01)
    own = fit_calibrator(probs=neighbours.predict_proba(fashion.train_x), labels=fashion.train_y)
    compare(
        "on_training", metrics.nll(own.apply(probs=test_votes), test_y),
        "Fit on the neighbours' votes for their own training images, and score `test_votes`.",
        within=0.01,
    )
  mistakes:
    - right: "fit_calibrator(train, fashion.train_y)"
      wrong: "fit_calibrator(val, val_y)"
      hint: not fitted on the training images
    - right: "probs=own_votes, labels=fashion.train_y"
      wrong: "probs=val_votes, labels=val_y"
      hint: their own training images

ex-13-harm:
  minutes: 30
  starter: |
    # In how many of the ten samples the method is "none".
    alone = {"auto": ..., "gaps+classes": ...}
    # The mean rise in NLL, on thousands of new rows.
    lost = {"auto": ..., "gaps+classes": ...}
  check: |
    expect(
        alone["auto"] >= 6,
        "The default keeps finding a fault, so your model is not calibrated. Draw each label at "
        "random from the model's probabilities; do not take the most probable class.",
    )
    expect(
        alone["gaps+classes"] < 5,
        "The library holds back when no row is a mistake. Draw each label at random from the "
        "model's probabilities; do not take the most probable class.",
    )
    expect(
        -0.002 < lost["auto"] < lost["gaps+classes"] < 0.3,
        "Score each repair on rows that it was not fitted on, and subtract the unrepaired NLL.",
    )
  mistakes:
    - {right: "(logits + rng.gumbel(size=logits.shape))", wrong: logits, hint: Draw each label}
