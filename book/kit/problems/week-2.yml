terms:
  title: The three terms
  given: A network predicts ({probs}) for an example whose label is class 0.
  parts:
    - marks: 2
      ask: Find its cross-entropy and its BDC.
      key: The cross-entropy is **{ce:.4f}**. The label wins its pairs with probabilities ({wins:.4f}), so BDC is **{bdc:.4f}**.
    - marks: 2
      ask: Find its BEC.
      key: The mean of −ln β over the six ordered pairs of wrong classes is **{bec:.4f}**.
    - marks: 1
      ask: Keep the label's probability. Which prediction has the least BEC?
      key: The one that gives each wrong class **{level:.4f}**. Its BEC is ln 2.

gradients:
  title: Who receives gradient
  given: An example of class 0 has the logits ({logits}).
  parts:
    - marks: 2
      ask: Find the gradients of cross-entropy and of BDC on the last logit.
      key: They are p₃ = **{ce:.3g}** and β₃₀ / 3 = **{bdc:.3g}**.
    - marks: 2
      ask: Find the gradient of BEC on it. Does a step of gradient descent on BEC raise or lower that logit?
      key: The two terms tanh((l₃ − lᵢ) / 2) are ({pulls:.4f}). Their sum over 6 is **{bec:.4f}**. It is negative, so the step **raises** the logit.
    - marks: 1
      ask: What does each of the three gradients tend to as the label's logit grows?
      key: Those of cross-entropy and BDC tend to 0. That of BEC does not change.

divergence:
  title: The price of a wrong prediction
  given: The true posterior at an input is ({truth}), and a network predicts ({probs}).
  parts:
    - marks: 2
      ask: Find the network's expected cross-entropy.
      key: −Σ p*ᵢ ln pᵢ = **{expected:.4f}**.
    - marks: 3
      ask: Find the least expected cross-entropy of any prediction, and the network's excess over it. What is that excess called?
      key: The truth itself scores **{least:.4f}**. The excess, **{excess:.4f}**, is the Kullback–Leibler divergence.

smoothing:
  title: Smoothing a pair
  given: The true posterior at an input is ({truth}). We train with a weight of 1 on BDC, and of {weight} on BEC.
  parts:
    - marks: 3
      ask: Find the true β₀₁, the pair's pseudo-count, and the target to which these two terms pull it.
      key: The true value is **{true_pair:.4f}**, the pseudo-count **{pseudo_count:.4f}**, and the target **{target:.4f}**.
    - marks: 2
      ask: Label smoothing mixes a share {share} of the uniform distribution into each label. What probability does its optimum give to class 0, here and on an input that is certain to be class 0?
      key: (1 − α) p*₀ + α / 4 is **{smoothed:.4f}** here, and **{cap:.4f}** on the certain input.
