ece:
  title: Four bins
  given: |
    A classifier's test rows fall into four of its 20 bins.

    | Bin | A | B | C | D |
    |---|---|---|---|---|
    | Rows | {rows[0]} | {rows[1]} | {rows[2]} | {rows[3]} |
    | Mean confidence | {confidence[0]} | {confidence[1]} | {confidence[2]} | {confidence[3]} |
    | Rows that are right | {right[0]} | {right[1]} | {right[2]} | {right[3]} |
  parts:
    - marks: 3
      ask: Find the expected calibration error (ECE).
      key: Accuracy minus confidence is ({gaps:+.4f}). Weighted by the rows, and without their signs, these give **{ece:.2%}**.
    - marks: 2
      ask: Find the ECE with all the rows in one bin, and explain the difference.
      key: It is the gap between the overall accuracy and mean confidence, **{one_bin:.2%}**. Gaps of opposite sign now cancel.

floor:
  title: A perfect model
  given: >
    A perfectly calibrated model has a confidence of {confidence[0]} on {rows[0]} test rows, and of
    {confidence[1]} on the other {rows[1]}.
  parts:
    - marks: 3
      ask: Find its noise floor by the normal approximation.
      key: The two counts of correct rows have variances ({variances:.2f}). Adding √(2V/π) for each, and dividing by the rows, gives **{floor:.2%}**.
    - marks: 2
      ask: About how many rows, in the same proportions, would bring the floor down to {target:.1%}?
      key: The floor falls as the square root of the rows, so about **{needed:,.0f}**.

temperature:
  title: A confident mistake
  given: A network gives one row the logits ({logits}). The label is class 1, counting from 0.
  parts:
    - marks: 2
      ask: Find the row's negative log-likelihood (NLL), and its Brier score summed over the classes.
      key: The probabilities are ({probs:.4f}), so the NLL is **{nll:.3f}** and the Brier score **{brier:.3f}**.
    - marks: 2
      ask: Find the confidence and the NLL at the temperature {temperature}.
      key: The probabilities become ({scaled:.4f}). The confidence is **{scaled[0]:.3f}**, and the NLL **{scaled_nll:.3f}**.
    - marks: 1
      ask: Which temperature makes the prediction right?
      key: "**None.** Dividing by a positive number keeps the order of the logits."

pairs:
  title: From pairs to a posterior
  given: A softmax over four classes has the pairwise posteriors β₀₁ = {chain[0]}, β₁₂ = {chain[1]} and β₂₃ = {chain[2]}.
  parts:
    - marks: 3
      ask: Find β₀₃ and the posterior.
      key: The odds ({odds:.4f}) multiply, which gives β₀₃ = **{first_last:.4f}**. Normalising gives **({posterior:.4f})**.
    - marks: 2
      ask: We add {shift} to the logit of class 3. Which pairs change, and what is β₂₃ now?
      key: The three pairs that hold class 3. The log-odds of β₂₃ fall by {shift}, so it becomes **{shifted:.4f}**.
