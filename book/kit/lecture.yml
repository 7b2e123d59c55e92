# The slides of the teaching guide's 90-minute lecture. Nothing here repeats a result: a slide
# names a chapter, and takes from it
#   figure:   the figure of that name, and of an explorer the `frame` with that setting;
#   equation: each displayed equation that holds one of these pieces of LaTeX;
#   table:    the table in the prose that holds this text, or that a cell with this code shows;
#   printed:  the printed output that holds this text.
# A slide's `code` is its own, and the tests run it.
# A number in the notes is one that the chapter's prose gives, and its hidden checks hold.

- title: Calibrating classifiers
  subtitle: Can we believe a network that says 90%?
  notes: >
    By the end, students can read a reliability diagram, doubt a bare ECE, and say what CPC changes.
    Open the built book beside these slides, for the three sliders. `make book` builds it. For 50
    minutes, stop after "What a threshold promises", and show "One label gives every pair a target"
    and "BEC does the work".

- title: A network says 85%. How often is it right?
  chapter: 1
  points:
    - It names 26 printed letters, after training on 500 examples.
    - It gets nearly all of those 500 right.
    - Take the new letters on which it says 80% to 90%.
    - "Write down your guess: what share of them does it get right?"
  notes: >
    Minutes 0 to 15. In the room: collect guesses before you show the diagram.
    Answer: about six in ten. Over all test rows it expects to be right about 87% of the time, and
    is right about 73% of the time. Once a training row is right, cross-entropy can still fall by
    making the logits larger.

- title: Calibrated means that the number holds
  chapter: 1
  equation: ['\text{confidence} = c']
  points:
    - The confidence is the largest predicted probability.
    - Of the predictions made at 0.9, nine in ten should be right.
    - Fewer is overconfidence. More is a fault too.
  notes: >
    One label does not reveal an input's true probability, so all that we can measure is an average
    over rows. Keep that in mind for Lemma 1, which uses the word in a stronger sense.

- title: The reliability diagram
  chapter: 1
  figure: reliability-diagram
  points:
    - Sort the predictions into bins by confidence.
    - Plot each bin's accuracy against its confidence.
    - Below the diagonal is overconfident.
    - The strip counts the rows in each bin.
  notes: >
    Go back to the guesses, and read off the bins between 80% and 90%. The last bin holds more than
    half of the rows. The vertical lines are 95% intervals, and those on the left say almost nothing.

- title: The ECE of ten predictions
  chapter: 1
  table: Middle bin
  points:
    - The products add up to an ECE of 18%.
  notes: >
    Work the middle column together. That bin is underconfident and the other two are overconfident,
    but a gap has no sign, so they do not cancel.

- title: The expected calibration error
  chapter: 1
  equation: ['\text{ECE} &= \sum']
  points:
    - Bin m holds some of the N rows. We use M = 20 bins.
    - The ECE averages the gaps, with each bin weighted by its rows.
  notes: For our network it is about 14 percentage points.

- title: A low ECE does not make a model useful
  chapter: 1
  printed: base rates
  points:
    - The second model ignores its input, and reports how common each letter is.
    - Always give the accuracy and a proper score, such as the NLL, beside an ECE.
  notes: >
    Ask which model the class would rather have. A proper score is least, in expectation, at the
    true probabilities, so it rewards telling the cases apart as well as calibration.

- title: What is the ECE of a perfect model?
  chapter: 1
  points:
    - Choose the probabilities first, and draw each label from them.
    - This model is the truth.
    - We test it on 300 rows, in 20 bins.
    - "Write down your guess: what ECE do we measure?"
  notes: >
    Minutes 15 to 30. In the room: most will say zero. Answer: about 7% or 8%. It is 13% on 100 rows
    and 4% on 1,000, since it falls as the square root of the rows. Each bin misses by chance, and
    absolute values add up where signed ones would cancel. Now open the explorer in "The noise
    floor", and set rows to 300.

- title: Noise can hide a real fault
  chapter: 1
  figure: noise-floor
  frame: rows-300-bins-20
  notes: >
    This frame has the 300 rows of the guess. The second model's true error is about 5%. In the book, move the
    sliders: with 100 rows the histograms coincide, and with 10,000 they do not touch.

- title: The noise floor
  chapter: 1
  equation: ['\text{floor} \approx']
  printed: "rows: mean ECE"
  points:
    - These are the mean ECEs of a perfect model.
    - V is the variance of the number of correct rows in a bin.
  notes: >
    V is the sum of c (1 - c) over the bin's confidences. The floor needs no labels. Two ECEs are comparable only with the same bins and the
    same number of rows.

- title: Temperature scaling
  chapter: 1
  equation: ['p_i(T) = ']
  points:
    - Divide every logit by one number, T.
    - Above 1 it softens the probabilities.
    - The order of the classes stays, and so does the accuracy.
  notes: Minutes 30 to 40. The method is from Guo et al. (2017).

- title: Find the temperature. Was that fair?
  chapter: 1
  figure: choosing-a-temperature
  notes: >
    In the room: let the class steer the slider in "Temperature scaling". Answer: the diagram meets
    the diagonal near 2. It was cheating because we chose T on the test rows, and then reported their
    score. The training rows will not do either: the network gets them right, and would be told to
    grow bolder. Fit T on validation rows, by the NLL.

- title: One number mends most of it
  chapter: 1
  figure: before-and-after-a-temperature
  points:
    - T is fitted on held-out rows.
    - Accuracy is unchanged.
    - Every other method has to beat this.
  notes: The ECE falls from about 14% to 3% or 4%, against a floor of about 2%.

- title: What a threshold promises
  chapter: 1
  figure: accuracy-of-the-cases-kept
  points:
    - Automate the cases with a confidence of 95% or more.
    - The network finds the same cases easy either way.
    - Only after scaling does the threshold keep its promise.
  notes: >
    As trained, it takes more than half of the cases, and gets about one in ten wrong. After
    scaling it takes about a sixth.

- title: Every posterior holds many pairs
  chapter: 2
  equation: ['\beta_{ij} &= P(y = i', '\beta_{ij} = \frac{e^{l_i}}']
  points:
    - "Lemma 1: a posterior is the true one exactly when all its pairs are."
  notes: >
    Minutes 40 to 55. Told that the label is i or j, what should we believe? The lemma is from
    Cheng and Vasconcelos (2022). With 100 classes, a network holds 4,950 two-class classifiers.

- title: Can exactly one pair be wrong?
  chapter: 2
  figure: pairs-in-the-simplex
  notes: >
    In the room: open the explorer in "The lemma in a picture", bring the model to the truth, and then
    try to make just one pair wrong. Answer: it cannot be done. Two lines fix the point, so when two
    pairs are right the third is too.

- title: With your neighbour
  chapter: 2
  points:
    - In a three-class model, class 0 beats class 1 with probability 2/3.
    - Class 1 beats class 2 with probability 3/4.
    - Find the third pair, and the posterior.
    - What are the pairs at T = 1/2? Can any temperature change a winner?
  notes: >
    This is ex-02-third. Answer: odds multiply, so the third pair is 6/7, and the
    posterior is (0.6, 0.3, 0.1). At T = 1/2 the odds are squared, which gives 4/5, 9/10 and 36/37.
    A positive power leaves odds on the same side of 1, so no temperature changes a winner.

- title: A perfect ECE can hide wrong pairs
  chapter: 2
  figure: wrong-pairs-behind-a-low-ece
  notes: >
    The scrambled model keeps the truth's top probability, and deals out the others in reverse
    order. Its accuracy and ECE are the truth's. Only the pairs, or the NLL, expose it.

- title: One label gives every pair a target
  chapter: 3
  figure: grid-of-pair-targets
  points:
    - "CPC: calibration by pairwise constraints (Cheng and Vasconcelos, 2022)."
    - "Binary discrimination constraints (BDC): the label wins its pairs."
    - "Binary exclusion constraints (BEC): every other pair is a draw."
  notes: >
    Minutes 55 to 75. Shown a cat, should the classifier of ships against lorries say ship or lorry?
    BDC's targets are observed, and BEC's are assumed. Hence the objection: a cat may well look more like a dog than like a ship.

- title: The CPC loss. Which term does the work?
  chapter: 3
  equation: ['\text{BDC} = -', '\text{BEC} = {}', '\mathcal{L} = {}']
  notes: >
    In the room: vote between BDC and BEC before the next slide. Answer: BEC. BDC is content once a
    class is well beaten, just as cross-entropy is, so it adds almost nothing. BEC does not hold the
    label's logit, and goes on teaching after the example is fitted.

- title: Only BEC reaches every class
  chapter: 3
  figure: gradient-on-each-logit
  notes: >
    Point out the different vertical scales. BEC lowers the high wrong logits and raises the low
    ones. Now train live: run the cells of "Training with it", which take under a minute.

- title: BEC does the work
  chapter: 3
  table: show(means)
  points:
    - Letter, 500 training rows, the mean of three seeds. CE is cross-entropy.
  notes: >
    This settles the vote. BDC alone changes almost nothing, and BEC alone does all that the full
    loss does, with four or five points of accuracy besides.

- title: On Letter, CPC works
  chapter: 3
  figure: cpc-on-letter
  notes: >
    CPC cuts the ECE from about 14% to about 3%, and evens out the pairs of wrong letters. A
    temperature reaches a
    similar ECE, but cannot change a prediction.

- title: With 8,000 rows, the same weights do harm
  chapter: 3
  table: large = pd.DataFrame
  points:
    - There was no overconfidence left to remove.
    - BEC is a regulariser. Choose its weight on validation rows.
  notes: Confidence is now below accuracy. Chapter 4 sets the weight in a single run.

- title: Train, and then repair
  chapter: 3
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
    The last two lines are part of the method. CPC can leave a network underconfident, as on the last
    slide, and the repair mends an error in either direction. Chapter 13 explains it.

- title: Seven methods, with and without a temperature
  chapter: 8
  figure: seven-methods-on-cifar
  notes: >
    Minutes 75 to 90. In the room: before you show this slide, ask which of the seven will be best
    calibrated, and whether a temperature will change the order. Answer: as
    trained, CPC is far ahead of cross-entropy and behind label smoothing and mixup. With a
    temperature, cross-entropy is among the best and the two forms of CPC are last. The eighth row,
    tuned cross-entropy, is a control that only takes smaller steps, and it gets two thirds of CPC's
    gain on CIFAR-10. The repair of chapter 13 levels them all. CIFAR-100, on the right, has more
    to mend, and the same two rivals lead. Say that this is a small network on 10,000
    images, and not the paper's experiment.

- title: Why a temperature cannot rescue CPC
  chapter: 8
  figure: cpc-crosses-the-diagonal
  notes: >
    Cross-entropy errs in one direction, which one number corrects. CPC is too timid on doubtful
    images and too bold on confident ones, so a temperature that helps one end hurts the other.

- title: Calibration does not survive corrupted images
  chapter: 8
  figure: ece-under-shift-on-cifar
  notes: >
    On CIFAR-10 each method loses about 25 points of accuracy, and only 7 to 14 of confidence. The
    corruptions are the book's own, and not CIFAR-C.

- title: Take-aways
  points:
    - Look at the reliability diagram, and not only at the ECE.
    - Read an ECE against its noise floor, beside accuracy and the NLL.
    - Fit a temperature on held-out rows before you try anything else.
    - CPC gives every pair a target. It can leave a network underconfident, so repair it on validation rows.
    - "Try it: cpc report predictions.csv"
  notes: >
    The students' zip holds that file, and the notebooks of this lecture. Expect a question: the
    report recommends a richer repair than a temperature, which changes predictions too, and on this
    network does as well as CPC or better. That is chapter 13. The repair learns from thousands of
    further labelled rows, where CPC had only the 500. The report fits its temperature on the file's
    own rows, so it differs a little from chapter 1's.
