title: The CPC loss
subtitle: What can one label say about every pair?
notes: Open chapter 3 in JupyterLab, and run it as far as "Training with it" before the lecture.
outcomes:
  - Derive the two pairwise terms of calibration by pairwise constraints (CPC).
  - Say which classes receive gradient from each term.
  - Train with CPC, recognise when it does harm, and repair the result.

parts:
  - title: Two kinds of pair
    minutes: 22
    chapter: 3
    slides:
      - title: What cross-entropy does not see
        rows:
          - [Prediction, Class 0, Class 1, Class 2, Class 3]
          - [Even, "0.7", "0.1", "0.1", "0.1"]
          - [Lopsided, "0.7", "0.298", "0.001", "0.001"]
        points:
          - The label is class 0.
        ask: Which prediction has the lower cross-entropy (CE)?
        answer: >
          Neither. Both have -ln 0.7 = 0.357, since cross-entropy reads one probability. With
          unlimited data that would do no harm, but a network meets each input with one label only.

      - title: One label gives every pair a target
        figure: grid-of-pair-targets
        points:
          - "CPC is calibration by pairwise constraints."
          - "Binary discrimination constraints (BDC): the label wins its pairs."
          - "Binary exclusion constraints (BEC): every other pair is a draw."
        notes: >
          The loss is from Cheng and Vasconcelos (2022). Shown a cat, should the classifier of ships
          against lorries say ship or lorry? BDC's targets are observed, and BEC's are assumed.

      - title: "BDC: the label wins its pairs"
        equation: ['\text{BDC} = -']
        points:
          - Between the label y and another class j, the answer is y.
          - Take that pair's binary cross-entropy, and average over the C − 1 such pairs.
        notes: Recall that the logistic function of the difference of two logits is their pairwise posterior.

      - title: "BEC: every other pair is a draw"
        equation: ['\text{BEC} = {}']
        points:
          - The target is one half. Each pair appears twice, once in each order.
          - BEC is least, at ln 2, when the wrong classes are level.
        ask: Think of an image for which a draw between two wrong classes is the wrong answer.
        answer: >
          A cat looks more like a dog than like a ship, so a good model should take sides. The target
          of one half is an assumption, and the next lecture finds what it costs.

      - title: Two classes
        equation: ['\mathcal{L} = {}']
        points:
          - The CPC loss adds the three terms. Each weight is 1 unless we say otherwise.
        ask: With your neighbour, find the CPC loss when C = 2. Can it calibrate a binary classifier?
        answer: >
          BDC equals CE, and BEC has no pairs, so the loss is a multiple of cross-entropy. It offers
          nothing that another learning rate and weight decay would not. This is ex-03-two.

  - title: Who receives gradient
    minutes: 15
    chapter: 3
    slides:
      - title: The CPC loss
        equation: ['\text{BDC} = -', '\text{BEC} = {}', '\mathcal{L} = {}']
        ask: Vote. Which new term does more for calibration, BDC or BEC?
        answer: >
          BEC, but keep that until the table of results. BDC is content once a class is well beaten,
          just as cross-entropy (CE) is. BEC does not hold the label's logit, and goes on teaching
          after the example is fitted.

      - title: The gradient on a wrong class j
        equation: ['\partial \, \text{CE}', '\partial \, \text{BEC}']
        notes: >
          Let the logit of class j fall far below the others, and ask what each line tends to. The
          first two vanish. In the third, every other wrong class contributes -1. The homework,
          ex-03-gradient, derives it.

      - title: Only BEC reaches every wrong class
        figure: gradient-on-each-logit
        notes: >
          Point out the different vertical scales. BEC lowers the high wrong logits and raises the
          low ones, and leaves the label's alone.

      - title: BEC goes on teaching a fitted example
        figure: gradient-as-the-label-leads
        points:
          - The label's lead grows as training goes on.
          - CE and BDC fall silent together.
          - BEC does not hold the label's logit.
        notes: The vertical scale is logarithmic. Ask whether anyone wants to change their vote.

  - title: Training with it
    minutes: 23
    chapter: 3
    slides:
      - title: BEC does the work
        table: show(means)
        points:
          - Letter, 500 training rows, the mean of three seeds. CE is cross-entropy.
          - NLL is the negative log-likelihood.
        notes: >
          To train live, run the cells of "Training with it", which take under a minute. This
          settles the vote. BDC alone changes almost nothing, and BEC alone does all that the full
          loss does, with four or five points of accuracy besides.

      - title: On Letter, CPC works
        figure: cpc-on-letter
        notes: >
          CPC cuts the ECE from about 14% to about 3%, and evens out the pairs of wrong letters. A
          temperature reaches a similar ECE, but cannot change a prediction. That the pairs are now
          near one half does not show that they are right.

      - title: Now give it more data
        points:
          - With 8,000 training rows, the cross-entropy network is not overconfident.
          - We train with CPC again, with the same weights.
        ask: Will its ECE be lower than cross-entropy's, the same, or higher?
        answer: Higher. BEC lowers confidence whether or not there is too much of it.

      - title: With 8,000 rows, the same weights do harm
        table: large = pd.DataFrame
        points:
          - There was no overconfidence left to remove.
          - BEC is a regulariser, and can leave a network underconfident.
        notes: Confidence is now below accuracy. Chapter 4 sets the weight in a single run.

      - title: Train, and then repair
        code: |
          criterion = cpc.CPCLoss()
          for x, y in training_batches:
              optimiser.zero_grad()
              criterion(model(x), y).backward()
              optimiser.step()

          model.eval()  # the validation rows were not trained on
          repair = cpc.posthoc.fit_calibrator(model(val_x), val_y)
          probs = repair.apply(model(test_x))
        notes: >
          The last two lines are part of the method. A repair is a small second model, such as a
          temperature, and it mends too little confidence as well as too much. ex-03-repair tries a
          temperature on the network of the last slide, and chapter 13 explains the others.

take-aways:
  - "CPC gives every pair a target: the label wins its pairs, and the rest are draws."
  - Cross-entropy and BDC stop teaching once an example is fitted. BEC does not.
  - CPC calibrates a network that overfits, and can leave another underconfident.
  - After training, always repair on validation rows.
