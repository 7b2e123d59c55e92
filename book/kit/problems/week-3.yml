budget:
  title: The cost of a study
  given: >
    A run trains for {epochs} epochs on {images:,} images, in batches of {batch}, and uses the last, short
    batch of each epoch. A step takes {milliseconds} ms. We compare {methods} methods. Each has a search of
    {candidates} candidates with one seed, and its winner is then reported on {seeds} seeds, of which the search's run is the first.
  parts:
    - marks: 2
      ask: How many steps does one run take?
      key: An epoch has {epoch_steps} steps, so a run has **{steps:,}**.
    - marks: 3
      ask: How many runs does the study need, and how many hours?
      key: Each method needs {candidates} + {seeds} − 1 runs. That makes **{runs}** runs, and **{hours:.2f}** hours.

rivals:
  title: Two rivals
  given: A network predicts ({probs}) for an example whose label is class 0.
  parts:
    - marks: 2
      ask: Find its loss under label smoothing that spreads a share {share} over all four classes.
      key: The target is ({target:.4f}), and the cross-entropy to it **{smoothed:.4f}**.
    - marks: 2
      ask: Find its focal loss with the exponent {exponent}.
      key: (1 − p₀) to that power, times −ln p₀, is **{focal:.3g}**.
    - marks: 1
      ask: On which rows should the share and the exponent be chosen?
      key: On validation rows. Neither the training rows nor the test rows will do.

seeds:
  title: Four seeds
  given: |
    These are the test ECEs of two losses, in per cent. Runs with the same seed share their training rows and initial weights.

    | Seed | 0 | 1 | 2 | 3 |
    |---|---|---|---|---|
    | Baseline | {baseline[0]} | {baseline[1]} | {baseline[2]} | {baseline[3]} |
    | New loss | {new[0]} | {new[1]} | {new[2]} | {new[3]} |
  parts:
    - marks: 2
      ask: Subtract the baseline from the new loss within each seed. Find the mean of the differences, and their sample standard deviation.
      key: The differences are ({differences:+.1f}), with mean **{mean:+.3f}** and standard deviation **{deviation:.3f}**.
    - marks: 2
      ask: Find a 95% interval for the mean difference. Does it exclude zero? With three degrees of freedom, Student's t is 3.182.
      key: The mean ± 3.182 × {deviation:.3f} / 2 runs from **{low:+.2f} to {high:+.2f}**. It **{verdict}** zero.
    - marks: 1
      ask: Name two other scores that should stand beside these.
      key: The accuracy, and a proper score such as the NLL. Accept the noise floor for one of them.

witnesses:
  title: Two witnesses
  given: >
    Two classes are equally likely. One model names the right class with probability {skill[0]}, and always states
    that confidence. Another does the same with {skill[1]}, independently of the first. We average their probabilities.
  parts:
    - marks: 3
      ask: How often do they agree? Find the confidence and the accuracy of the average when they agree, and when they do not.
      key: >
        They agree with probability **{agree:.4f}**. The confidence is then **{confidence[0]:.3f}** and the accuracy **{accuracy[0]:.4f}**.
        Otherwise the surer model wins, with confidence **{confidence[1]:.3f}** and accuracy **{accuracy[1]:.4f}**.
    - marks: 2
      ask: Find the ECE of the average, with a bin for each of those cases. In which direction does it err?
      key: The ECE is **{ece:.2%}**. The average is **underconfident** in both cases, though each model is calibrated.
