brier:
  title: What a repair can buy
  given: |
    A forecaster of rain says only two things.

    | Forecast | {forecasts[0]} | {forecasts[1]} |
    |---|---|---|
    | Days | {days[0]} | {days[1]} |
    | Wet days | {wet[0]} | {wet[1]} |
  parts:
    - marks: 3
      ask: Split the mean squared error of the probability of rain into its calibration and refinement terms.
      key: The rates of rain are ({rates:.4f}). The calibration term is **{calibration:.4f}**, and the refinement term **{refinement:.4f}**.
    - marks: 2
      ask: On these days, what is the least error that a repair can reach? Compare it with that of always forecasting the overall rate.
      key: A repair leaves the refinement term, **{refinement:.4f}**. The overall rate scores **{never_looks:.4f}**, which is worse, although it is calibrated.

isotonic:
  title: Isotonic regression
  given: Sorted by rising score, twelve validation rows have the labels {labels}.
  parts:
    - marks: 3
      ask: Find the rate that isotonic regression gives to each row.
      key: Pooling until the rates rise gives **{rates:.2f}**.
    - marks: 2
      ask: Find the mean squared error of those rates on these rows. What may the NLL be on new rows?
      key: The error is **{error:.4f}**. The NLL may be **infinite**, since the lowest rate is exactly 0.

threshold:
  title: A balanced model
  given: >
    A share {prior} of all payments are frauds. A model that was trained with balanced class weights gives one payment
    the probability {balanced} of being one. Blocking an honest payment costs {alarm}, and missing a fraud costs {miss}.
  parts:
    - marks: 2
      ask: Correct the probability for the weights.
      key: Multiply its odds by those of the prior, which gives **{corrected:.4f}**.
    - marks: 3
      ask: Find the threshold, and the expected cost of each action. Should we block the payment?
      key: The threshold is **{threshold:.4f}**. Blocking costs **{costs[0]:.2f}**, and allowing **{costs[1]:.2f}**. So we **{verdict}** it.

conformal:
  title: A conformal set
  given: |
    On 24 held-out rows, a model gave the label these probabilities:

    {scores:.2f}

    For a new row it predicts ({probs}), for classes 0 to 3. We want sets that hold the label at least {percent}% of the time.
  parts:
    - marks: 3
      ask: Find the cut-off, and the new row's set.
      key: k = ⌊{missed} × 25 / 100⌋ = {k}. The k-th smallest probability is **{cut_off:.2f}**, and the classes that reach it are **{members}**.
    - marks: 2
      ask: What coverage does this cut-off guarantee? Does that also hold among the rows of class 3?
      key: 1 − k / 25 = **{coverage:.0%}**, on average, if the rows are exchangeable. **No**, since it is an average over all classes.
