# The module's labs, a week each. A step has `minutes`, and either something to `do` or an `exercise`.
# Its `ask` is a question that students bring to a demonstrator. Only demonstrators see `answer`, and
# the `hint` for a student who is stuck.

- title: Measuring
  outcomes:
    - Measure an ECE, and read it against its noise floor.
    - Build a fault that no temperature repairs.
    - Couple two-class models into one posterior.
  steps:
    - minutes: 15
      do: Open `01-what-calibration-is.ipynb`, and choose Run All Cells. Move the sliders in "The noise floor".
      ask: With 20 bins, how many rows does it take to tell the two models apart every time?
      answer: With 100 rows the histograms coincide, and with 10,000 they do not touch. Accept any answer that comes from looking at their overlap.
      hint: If `import cpc` fails, Jupyter was started without the environment of `INSTALL.md`. Pair up anyone who has not installed yet, since the download is large.
    - minutes: 15
      do: Predict what the ECE and the fitted temperature will be with `n_train=2000`. Change it, and run the chapter again. Then change it back.
      ask: What changed, and why?
      answer: The network overfits less, so its ECE falls to a few per cent, and the temperature moves towards 1. The chapter's prose still describes 500 rows.
    - minutes: 10
      exercise: ex-01-rows
      hint: Ask what four times the rows do to a standard error.
    - minutes: 30
      exercise: ex-01-repair
      hint: A temperature treats every row alike. Ask for a fault that differs between two halves of the rows. Watch for students who fit and score on the same rows.
    - minutes: 10
      do: Run `02-from-classes-to-pairs.ipynb`, and read "The way back, and a broken pair".
      ask: Why does `couple` refuse the broken table?
      answer: The pairs contradict one another, so no posterior produces them. Least squares gives a compromise.
    - minutes: 40
      exercise: ex-02-separate
      hint: Entry (i, j) must be the probability of class i. The columns of `predict_proba` follow the sorted labels, and swapping them gives a very large error. The second half is for those who finish early.
  homework: [ex-01-optimum, ex-02-fewest]

- title: Training
  outcomes:
    - Train with CPC, choose its weights on validation rows, and repair the result.
    - Find what a temperature leaves of the loss's bias.
    - Say how the loss can be computed for very many classes.
  steps:
    - minutes: 10
      do: Run `03-the-cpc-loss.ipynb`, and read its two tables of results.
      ask: How can the confidence and the accuracy alone tell you whether CPC will help?
      answer: BEC lowers confidence. It helps the ECE when cross-entropy's confidence is above its accuracy, and harms it otherwise.
      hint: The first call of the loss compiles it, which takes some seconds.
    - minutes: 15
      exercise: ex-03-repair
      hint: Nothing needs training again. Ask what else `fit` returned.
    - minutes: 25
      do: Run `04-what-cpc-optimises.ipynb`.
      exercise: ex-04-search
      hint: The search's function must return logits for the validation rows, and never for the test rows.
    - minutes: 20
      exercise: ex-04-undo
      hint: The optimum is a list of probabilities. Take logarithms before dividing by the temperature.
    - minutes: 20
      do: Run and read `05-any-number-of-classes.ipynb`, which no lecture covers.
      ask: How many pairs do 50,000 classes have? How does the library's time grow with the classes?
      answer: About 1.25 billion. Its time grows in proportion to the classes, since it approximates the sum over all pairs without visiting them.
    - minutes: 30
      exercise: ex-05-sample
      hint: Have them try three values of k, and look at the error on logarithmic axes.
  homework: [ex-03-gradient, ex-04-shrink]
  project: Read the project brief, and choose a claim.

- title: Experiments
  outcomes:
    - Interrupt a training run, and say what resuming needs.
    - Separate two things that an experiment varies together.
    - Find the holes in a protocol before it is run.
  steps:
    - minutes: 15
      do: Run `06-training-on-a-gpu.ipynb`, which needs no GPU. Read "Stopping and resuming".
      ask: Why need the checkpoint not hold the state of the random numbers?
      answer: Each epoch derives a fresh seed from the run's seed, so knowing the epoch is enough.
    - minutes: 30
      exercise: ex-06-forget
      hint: Ask what `train_by_hand` builds afresh on every call. Both networks must start from the same weights.
    - minutes: 30
      do: Run `07-classes-and-examples.ipynb`.
      exercise: ex-07-confound
      hint: "`one_point` takes the rows in all, and not the rows of each class. One seed is noisy, so have them average three."
    - minutes: 25
      do: Run `09-ensembles.ipynb`.
      exercise: ex-09-order
      hint: An ensemble gives probabilities, and a temperature needs logits, so take logarithms.
    - minutes: 20
      do: Draft your project's protocol, and swap it with a neighbour. Try to find a way in which their method could win unfairly.
      ask: Which result would refute your claim?
      answer: Look for a named score, a direction and a rule for the spread over seeds. Send back any protocol that chooses on test rows, or tunes only one method.
  homework: [ex-08-focal, ex-09-witnesses]
  project: Hand in your protocol.

- title: Testing
  outcomes:
    - Get a verdict on a file of predictions, and say what it does not show.
    - Tell rows that belong together from subgroups that need a verdict each.
    - Compare two models that are not nested.
  steps:
    - minutes: 20
      do: In a terminal, run `cpc report predictions.csv`. Then run and read `12-checking-your-own-model.ipynb`, which no lecture covers.
      ask: What is wrong with the file's model, and how do you know that it is not chance?
      answer: It is overconfident. Its ECE is about ten times its noise floor. Make sure that they also read the lines that say how the file was understood.
      hint: The terminal needs the environment too, and must be in the folder that holds the file.
    - minutes: 10
      exercise: ex-12-useless
      hint: Have them write down the verdict before they run it.
    - minutes: 20
      exercise: ex-12-groups
      hint: Draw one outcome for each patient, and then repeat it. Ten fresh draws would be ten independent rows.
    - minutes: 20
      exercise: ex-12-subgroups
      hint: Keep the risks away from 0 and 1, so that adding or taking 15 points leaves a probability.
    - minutes: 35
      do: Run `10-three-tests.ipynb`.
      exercise: ex-10-logarithm
      hint: An unavailable car has a time of 0, which has no logarithm. Both models must be tested on the same respondents.
    - minutes: 15
      do: Choose the comparison for your project from the table at the end of chapter 11.
      ask: What is the unit of your comparison, a test row or a training run?
      answer: A claim about a loss needs the run as its unit, with differences taken within each seed. A paired test on rows compares only two particular networks.
  homework: [ex-11-design, ex-11-algorithms]
  project: Run the experiment of your protocol.

- title: Practice
  outcomes:
    - Repair a model for a wrong prior.
    - Make conformal sets cover a rare class.
    - Decide when a language model should answer.
  steps:
    - minutes: 15
      do: In a terminal, run `cpc report predictions.csv --save-repair repair.json`, and then `cpc apply repair.json predictions.csv --out repaired.csv`. Compare the two files. Then run `13-repairing-a-model.ipynb`.
      ask: Which repair was saved? May you judge it by a report on `repaired.csv`?
      answer: The report names it. No, since it was fitted on those rows. The report's own estimate is fair, because it scores each row with a repair that did not see it.
    - minutes: 20
      exercise: ex-13-prior
      hint: Write the log-odds as the evidence plus the log of the prior odds. The prior comes from the training rows.
    - minutes: 30
      do: Run `14-decisions.ipynb`.
      exercise: ex-14-classes
      hint: Each class needs a cut-off of its own, from the held-out rows with that label.
    - minutes: 20
      do: Run and read `15-language-models.ipynb`, which no lecture covers. It reads recorded runs, and downloads no model.
      ask: CPC has the lowest ECE at the last epoch. Why does the chapter not recommend it?
      answer: Cross-entropy, stopped early, has a lower NLL, and a temperature closes the gap in the ECE.
    - minutes: 20
      exercise: ex-15-abstain
      hint: Ask for the expected points of answering at a confidence c.
    - minutes: 15
      do: Show a neighbour your project's main figure, without a word. Ask them what it says.
      ask: What else could explain your result?
      answer: Usual candidates are the size of the step, a search that favoured one method, the noise floor, and too few seeds.
  homework: [ex-13-training, ex-14-brier]
  project: Hand in your report and notebook.
