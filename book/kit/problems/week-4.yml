true_model:
  title: The true-model test
  given: >
    A model of two classes has a confidence of {confidence[0]} on {rows[0]} test rows, of which {right[0]} are right, and
    of {confidence[1]} on another {rows[1]}, of which {right[1]} are right. The rows are independent.
  parts:
    - marks: 3
      ask: Find the log-likelihood L, and its mean μ and standard deviation σ if the model is true.
      key: L = **{observed:.2f}** and μ = **{expected:.2f}**. A row of confidence c adds c (1 − c) ln²(c / (1 − c)) to the variance, so σ = **{deviation:.3f}**.
    - marks: 2
      ask: Find z and its two-sided p-value. What do you conclude at the 5% level?
      key: z = **{z:+.2f}** and p = **{p:.2g}**. {verdict}

paired:
  title: Which forecaster is better?
  given: >
    On each of {days} independent days, forecaster A gives rain the probability {forecasts[0]}, and forecaster B
    {forecasts[1]}. It rains on {wet} of them.
  parts:
    - marks: 2
      ask: A day's score is the logarithm of the probability given to what happened. Find A's score minus B's on a wet day, on a dry day, and on average.
      key: The differences are **({leads:+.4f})**, and their mean is **{mean:+.4f}**.
    - marks: 3
      ask: Find the t statistic of the paired test. Is either forecaster shown to be better at the 5% level? Take the critical value to be 1.97.
      key: The sample standard deviation is {deviation:.4f}, so t = **{t:+.2f}**. {verdict}

groups:
  title: Rows that belong together
  given: >
    A test set has {patients} patients, with {size} scans of each. The residuals of any two scans of one patient have
    equal variances and a correlation of {correlation}. A z-test that treats the scans as independent gives z = {naive}.
  parts:
    - marks: 3
      ask: Find the design effect, the number of independent rows that the test set is worth, and the corrected z.
      key: 1 + ({size} − 1) × {correlation} = **{effect:.2f}**. The set is worth **{worth:.0f}** rows, and z = **{z:.2f}**.
    - marks: 2
      ask: How often does the uncorrected two-sided test at the 5% level reject a true model? Would more patients help?
      key: 2 [1 − Φ(1.96 / √{effect:.2f})] = **{false_alarms:.1%}**. The number of patients does not appear, so **no**.

mixture:
  title: The convex combination test
  given: >
    On each of {rows} independent rows, a model gives an event the probability {model}, and a reference gives it {reference}.
    The event happens {events} times.
  parts:
    - marks: 2
      ask: Which share λ of the reference makes the mixture most likely?
      key: The best mixture predicts the observed rate, {rate:.4f}, which takes λ = **{weight:.3f}**.
    - marks: 3
      ask: Find the likelihood-ratio statistic for λ = 0, and its p-value. Is the model rejected at the 5% level?
      key: Twice the gain in log-likelihood is **{statistic:.2f}**. As λ cannot be negative, p is half the tail of χ² with one degree of freedom, **{p:.2g}**. {verdict}
