title: Repairing a model
subtitle: The model is trained, and its probabilities are wrong
notes: Open chapter 13 of the built book beside these slides, for its explorer.
outcomes:
  - Split a score into the part that a repair can remove and the part that it cannot.
  - Match a repair to a fault, and say where each repair fails.
  - Choose a repair on validation rows, and judge it on others.

parts:
  - title: What a repair can buy
    minutes: 13
    chapter: 13
    slides:
      - title: Two forecasters
        rows:
          - ["", 500 clear mornings, 500 cloudy mornings]
          - [It rains on, 10%, 70%]
          - [The pessimist says, 50%, 90%]
          - [The one who never looks says, 40%, 40%]
        ask: Which is calibrated? Which would you hire?
        answer: >
          The second is perfectly calibrated, and has the slightly better score. But hire the first,
          because we can translate what the pessimist says. No translation helps the other.

      - title: The Brier score splits in two
        latex: ['\mathbb{E}(p - y)^2 = \mathbb{E}(p - q)^2 + \mathbb{E}\, q(1 - q)']
        points:
          - The Brier score is the mean squared error of the forecast p against the outcome y.
          - q is the rate of rain on the days when the forecaster says p.
          - The first term is calibration. The second, refinement, does not hold p at all.
        notes: Let the class work out both terms for the pessimist before the next slide.

      - title: A repair removes only the first term
        table: pessimist, repaired
        points:
          - A repair sees only the forecast. It can merge sets of days, but never split one.
        notes: >
          So judge a repair by a proper score on new rows. The ECE alone would applaud one that
          turned every model into the forecaster who never looks. ex-13-log splits the negative
          log-likelihood (NLL) in the same way.

  - title: Two classes
    minutes: 15
    chapter: 13
    slides:
      - title: A detector of a rare letter
        points:
          - About 4% of the letters are an H.
          - We train with balanced class weights, as is often advised.
          - The model then expects several times too many Hs.
        ask: Can a temperature mend that? Think of a row whose log-odds are 0.
        answer: >
          No. That row gets one half at every temperature. A temperature turns the curve about that
          point, and here the curve has to slide.

      - title: Platt scaling adds an offset
        figure: platt-scaling
        points:
          - It fits a slope and an offset to the model's log-odds.
          - That is a logistic regression with one feature.
        notes: The method is from Platt (1999). The points are the rates of H among test rows with similar log-odds.

      - title: Isotonic regression
        points:
          - Assume only that the rate never falls as the score rises.
          - Sort the rows by score, and give each its own outcome as its rate.
          - Wherever the rates fall, pool the two blocks, until they no longer do.
        ask: Fit the sorted labels 0, 1, 0, 0, 1. What can go wrong on new rows?
        answer: >
          The rates are 0, 1/3, 1/3, 1/3 and 1. Sooner or later a new row contradicts a rate of
          exactly 0 or 1, and the NLL is infinite.

      - title: Few assumptions need many rows
        figure: platt-against-isotonic
        notes: >
          Move the sliders in "Isotonic regression". Platt scaling never finds a shelf, however many
          rows it has. Isotonic regression does, but with few rows it takes the shape of the noise.

  - title: Many classes
    minutes: 12
    chapter: 13
    slides:
      - title: Gap scaling
        points:
          - Sort a row of logits. A temperature multiplies all their gaps by one number.
          - Gap scaling gives the gaps their own slopes.
        ask: Give the logits (5, 2, 1, 0) the slopes (0.5, 2, 2). Can a prediction ever change?
        answer: >
          The gaps (3, 1, 1) become (1.5, 2, 2), and so the logits (5, 3.5, 1.5, -0.5). While the
          slopes are positive the order stays, and so does the accuracy.

      - title: It mends a curve that crosses the diagonal
        figure: temperature-against-gap-scaling
        points:
          - NLL is the negative log-likelihood on the test rows.
        notes: This network was trained with CPC. After a temperature it is too timid on doubtful images, and too bold on confident ones.

      - title: Class terms
        equation: ['u + b + u W']
        points:
          - These are the new logits, where u holds the log-probabilities.
          - b has an offset for each class. W lets evidence for one class count towards another.
        ask: With ten classes, how many parameters is that? What happens on 300 rows?
        answer: >
          There are 110. Without a penalty they fit the accidents of those rows, and do far worse than
          a temperature. Class terms can also change a prediction, for better or worse.

  - title: Letting the rows choose
    minutes: 10
    chapter: 13
    slides:
      - title: A larger repair needs more rows
        figure: rows-that-a-repair-needs
        notes: >
          A temperature learns what it can from about 100 rows, and class terms are still improving
          at 2,000. These figures belong to this network. More classes, or rarer mistakes, need more rows.

      - title: Which repair mends which fault
        rows:
          - [The fault, The smallest repair]
          - [Too much or too little confidence, A temperature]
          - [A curve that crosses the diagonal, Gap scaling]
          - ["A wrong prior, or confused classes", Platt scaling or class terms]
          - ["Any rising curve, with two classes", Isotonic regression]
          - [No fault, No repair]
        points:
          - By default, fit_calibrator cross-validates them, and takes the simplest good one.
        notes: Doing nothing is a candidate, since any repair of a calibrated model can only fit noise. ex-13-harm measures that.

      - title: Saving on validation rows
        points:
          - Validation rows are dear, so a colleague fits the repair on the training rows.
          - They cross-validate it, to be safe.
        ask: What happens to the negative log-likelihood (NLL) on the test rows?
        answer: >
          With a plain fit it rises. A model does too well on its training rows, so there it looks too
          timid, and every fold tells the same false story. The library holds back only if the rows
          have almost no mistakes. The homework, ex-13-training, tries both cases.

  - title: From a file to a repaired file
    minutes: 10
    chapter: 13
    slides:
      - title: The whole path, in three commands
        rows:
          - [To, Run]
          - [Choose a repair and save it, cpc report validation.csv --save-repair repair.json]
          - [Repair new rows, cpc apply repair.json new.csv --out repaired.csv]
          - ["Check them, once they have labels", cpc report repaired.csv]
        ask: What if the validation file holds every H, but only one other letter in 25?
        answer: >
          A repair learns the class shares of its rows, so the detector would still expect several
          times too many Hs. Give each row its sampling weight, with --weight.

      - title: On new rows, a small fault remains
        figure: risks-before-and-after-repair
        notes: >
          The repair learnt the rate of Hs from about 150 of them, so it can miss that rate by a
          sixth. The cure is more validation rows, and not a second repair. Few rows now have a risk
          above one half, so any threshold must be set again, which is the next lecture.

take-aways:
  - A repair can remove the calibration term of a score, and never the refinement term.
  - A temperature cannot mend a wrong prior. That takes an offset.
  - Larger repairs need more rows. Let cross-validation choose.
  - Fit a repair on validation rows, and judge it on new rows by a proper score.
