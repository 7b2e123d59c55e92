title: What calibration is
subtitle: Can we believe a network that says 90%?
notes: Open chapter 1 of the built book beside these slides, for its two sliders.
outcomes:
  - Read a reliability diagram, and work out an expected calibration error (ECE).
  - Say why an ECE needs a proper score and a noise floor beside it.
  - Fit a temperature on the right rows.

parts:
  - title: The diagram and the ECE
    minutes: 18
    chapter: 1
    slides:
      - title: A network says 85%
        points:
          - It names 26 printed letters, after training on 500 examples.
          - It gets nearly all of those 500 right.
          - Take the new letters on which it says 80% to 90%.
        ask: Write down your guess. What share of them does it get right?
        answer: >
          About six in ten. Over all test rows it expects to be right about 87% of the time, and is
          right about 73% of the time. Once a training row is right, cross-entropy can still fall by
          making the logits larger.

      - title: Calibrated means that the number holds
        equation: ['\text{confidence} = c']
        points:
          - The confidence is the largest predicted probability.
          - Of the predictions made at 0.9, nine in ten should be right.
          - Fewer is overconfidence. More is a fault too.
        notes: >
          One label does not reveal an input's true probability, so all that we can measure is an
          average over rows. Keep that in mind for Lemma 1, which uses the word in a stronger sense.

      - title: The reliability diagram
        figure: reliability-diagram
        points:
          - Sort the predictions into bins by confidence.
          - Plot each bin's accuracy against its confidence.
          - Below the diagonal is overconfident.
          - The strip counts the rows in each bin.
        notes: >
          Go back to the guesses, and read off the bins between 80% and 90%. The last bin holds more
          than half of the rows. The vertical lines are 95% intervals, and those on the left say
          almost nothing.

      - title: The expected calibration error (ECE)
        table: Middle bin
        points:
          - Ten predictions in three bins. The products add up to an ECE of 18%.
        notes: >
          Work the middle column together. That bin is underconfident and the other two are
          overconfident, but a gap has no sign, so they do not cancel.

      - title: The ECE in general
        equation: ['\text{ECE} &= \sum']
        points:
          - Bin m holds some of the N rows. We use M = 20 bins.
          - The ECE averages the gaps, with each bin weighted by its rows.
        notes: For our network it is about 14 percentage points.

      - title: An ECE by hand
        points:
          - A model makes 50 predictions at a confidence of 0.6, and 40 are right.
          - It makes 50 more at 0.9, and 35 are right.
        ask: With your neighbour, find its ECE with 20 bins, and with one bin.
        answer: >
          The gaps are +0.2 and -0.2, so with 20 bins the ECE is 20%. In one bin the accuracy and
          the mean confidence are both 0.75, and the ECE is 0. This is the start of ex-01-cancel.

  - title: Proper scores
    minutes: 8
    chapter: 1
    slides:
      - title: Two proper scores
        equation: ['\text{NLL} &= -']
        points:
          - The negative log-likelihood (NLL) is the cross-entropy on test rows.
          - The Brier score is the squared error of the probabilities.
          - "Both are proper: on average, the true probabilities score lowest."
        notes: >
          Row n has the label y, and the square bracket is 1 for that class and 0 for the others.
          Lower is better for both scores. The second is named after Brier (1950).

      - title: Two models of the same letters
        printed: base rates
        points:
          - The second ignores its input, and reports how common each letter is.
        ask: Which model would you rather have? Which columns tell you?
        answer: >
          The network, though its ECE is far worse. A proper score rewards telling the cases apart
          as well as calibration. So always give the accuracy and a proper score beside an ECE.

  - title: The noise floor
    minutes: 16
    chapter: 1
    slides:
      - title: What is the ECE of a perfect model?
        points:
          - Choose the probabilities first, and draw each label from them.
          - This model is the truth.
          - We test it on 300 rows, in 20 bins.
        ask: Write down your guess. What ECE do we measure?
        answer: >
          Most will say zero, but it is 7 or 8 per cent. It is 13% on 100 rows and 4% on 1,000,
          since it falls as the square root of the rows. Each bin misses by chance, and absolute
          values add up where signed ones would cancel.

      - title: Noise can hide a real fault
        figure: noise-floor
        frame: rows-300-bins-20
        points:
          - One test set of 300 rows, and then the ECEs of 200 such sets.
        notes: >
          This frame has the 300 rows of the guess. The second model's true error is about 5%. Open
          the explorer in "The noise floor", and move the sliders. With 100 rows the histograms
          coincide, and with 10,000 they do not touch.

      - title: "The noise floor: a perfect model's mean ECE"
        equation: ['\text{floor} \approx']
        printed: "rows: mean ECE"
        points:
          - V is the variance of the number of correct rows in a bin.
        notes: >
          V is the sum of c (1 - c) over the bin's confidences, so the floor needs no labels. Two
          ECEs are comparable only with the same bins and the same number of rows.

      - title: How many rows?
        points:
          - The perfect model has a floor of 4.1% on 1,000 rows.
          - The floor falls as the square root of the number of rows.
        ask: How many rows bring the floor down to 0.5%?
        answer: >
          The floor must be divided by 8.2, which takes 8.2 squared times the rows. That is about
          67,000, or nearly seven times the test set of CIFAR-10. This is ex-01-rows.

  - title: Temperature scaling
    minutes: 18
    chapter: 1
    slides:
      - title: Temperature scaling
        equation: ['p_i(T) = ']
        points:
          - Divide every logit l by one number, the temperature T.
          - Above 1 it softens the probabilities, and below 1 it sharpens them.
          - The order of the classes stays, and so does the accuracy.
        notes: The method is from Guo et al. (2017).

      - title: Find the temperature
        figure: reliability-diagram
        points:
          - This is our network on its test rows, at T = 1.
        ask: "Which T brings it onto the diagonal: 0.5, 1.2, 2 or 5?"
        answer: >
          Near 2. Take a vote, and then let the class steer the slider in the book's section
          "Temperature scaling".

      - title: Near 2, on the test rows
        figure: choosing-a-temperature
        frame: temperature-2
        ask: May we report this ECE? Which rows should have chosen T?
        answer: >
          No, since we chose T on the very rows that we score. The training rows will not do either,
          because the network gets them right, and would be told to grow bolder. Fit T on validation
          rows, by the NLL, which is smooth and needs no bins.

      - title: One number mends most of it
        figure: before-and-after-a-temperature
        points:
          - T is fitted on validation rows.
          - Accuracy is unchanged.
          - Every other method has to beat this.
        notes: The ECE falls from about 14% to 3% or 4%, against a floor of about 2%.

      - title: What a threshold promises
        figure: accuracy-of-the-cases-kept
        points:
          - Automate the cases with a confidence of 95% or more.
          - The network finds the same cases easy either way.
          - Only after scaling does the threshold keep its promise.
        notes: >
          As trained, it takes more than half of the cases, and gets about one in ten wrong. After
          scaling it takes about a sixth.

take-aways:
  - Look at the reliability diagram, and not only at the ECE.
  - A useless model can be calibrated. Give the accuracy and a proper score too.
  - A perfect model has an ECE above zero. Read an ECE against its noise floor.
  - A temperature, fitted on validation rows, is the baseline to beat.
