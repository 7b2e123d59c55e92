title: Classes and examples
subtitle: Is a pairwise loss worth five times the data?
notes: >
  The CIFAR figures come from a small network, trained on a CPU. Say so once, since they are not the
  paper's experiment. Students write their project's protocol this week.
outcomes:
  - Say what a training run must save in order to resume exactly.
  - Turn a paper's hypothesis into predictions that an experiment could refute.
  - Use a control and a proper score to judge a claim about the ECE.

parts:
  - title: From a loop to a study
    minutes: 15
    chapter: 6
    slides:
      - title: The paper's recipe
        points:
          - Stochastic gradient descent with momentum, on batches of 256, for 200 epochs.
          - The learning rate starts at 0.1, and falls to a fifth three times.
          - Long before the end, nearly every training image is right.
        ask: How can cross-entropy still fall after that?
        answer: >
          By making the logits larger, which is where overconfidence comes from. A comparison on a
          network that has not overfitted has little to compare.

      - title: Keeping a GPU busy
        points:
          - Move small images to the device once, and augment a whole batch there.
          - Run the network in 16 bits, and the loss in 32.
          - Never make Python wait for the card inside the loop.
        notes: >
          The format bfloat16 cannot tell a confidence of 0.999 from 1, which ex-06-precision
          explores. Printing a loss at every step is the usual way to make Python wait.

      - title: The machine stops in epoch 170
        points:
          - A colleague has saved the network's weights after every epoch.
          - They load the last file, and carry on.
        ask: List what else they needed to get the same result.
        answer: >
          The optimiser's momentum, the position in the schedule, the state of a loss that tunes
          itself, and the random numbers still to come. The lab's ex-06-forget measures the first.

      - title: A study is many runs
        points:
          - First search each method's strength, on validation rows.
          - Then train each method with several seeds, and score the test rows once.
          - Runs with the same seed share their rows and initial weights.
          - So subtract within each seed, and give the spread of the differences.
        notes: This is the shape that each project should have. Every run leaves a record, so a study can be stopped and resumed.

  - title: What CPC changes inside
    minutes: 12
    chapter: 6
    slides:
      - title: A control for the size of the step
        points:
          - CPC has three weights. Shrinking them all makes the network take smaller steps.
          - That alone may lower its confidence.
          - The control is plain cross-entropy times a factor, searched as hard as CPC's weights.
          - A gain that the control gets too is not due to the pairs.
        notes: The control appears in every CIFAR figure from here on.

      - title: The pairs, before and after
        figure: pair-histograms-on-cifar
        points:
          - "Above: on mistakes, the wrong answer against the label."
          - "Below: pairs in which neither class is the label."
        ask: Does this show that CPC's pairs are right?
        answer: >
          No. The exclusion term, BEC, penalises exactly this quantity, so the histogram shows that
          the optimiser did its job. Given a wolf, a good model ought to prefer fox to tractor.

  - title: Testing the hypothesis
    minutes: 20
    chapter: 7
    slides:
      - title: The paper's hypothesis
        points:
          - Cross-entropy is badly calibrated because it is short of supervision.
          - It has one term for an example. With 100 classes, CPC has 4,950.
        ask: With your neighbour, write down two predictions that an experiment could refute.
        answer: >
          Cross-entropy's ECE rises with the classes. It falls with the examples. CPC gains most
          where cross-entropy does worst, as though it had more examples. Doubt the last words,
          since more terms bring no more news from one label.

      - title: More classes, on Letter
        figure: ece-against-classes-on-letter
        ask: What else changed as we added classes?
        answer: >
          Each class has fewer training rows, the task is harder, and the test set is larger, which
          lowers the noise floor. The lab's ex-07-confound separates the first of these.

      - title: More classes, on CIFAR-100
        figure: ece-against-classes-on-cifar
        notes: >
          The first prediction holds, and CPC's gain grows with the classes. But point to the
          temperature, which is lowest throughout. One number undoes nearly all that the extra
          classes do, which is hard to square with thousands of pairs that each lack supervision.

      - title: More examples, on Letter
        figure: ece-against-rows-on-letter
        notes: >
          More data would slide cross-entropy's curve to the left. CPC's is U-shaped, since a weight
          chosen on few rows is too strong for many.

      - title: More examples, on CIFAR-100
        figure: ece-against-images-on-cifar
        notes: >
          The second prediction holds too. CPC's lead over the control shrinks as the images grow,
          and at the last point it is gone. Both were tuned on 10,000 images.

  - title: Worth five times the data?
    minutes: 13
    chapter: 7
    slides:
      - title: A striking claim
        points:
          - The paper trains CPC on 10,000 images, and cross-entropy on all of them.
          - CPC has the lower ECE. In our runs it does too, in every seed.
        ask: Which network would you deploy? What would you ask to see first?
        answer: >
          The accuracy and a proper score, such as the negative log-likelihood (NLL). A model that
          has seen no images can have an ECE of zero, as in ex-07-useless.

      - title: It knows less, and is more honest about it
        table: ECE % of each seed
        points:
          - NLL is the negative log-likelihood. The last column weights all bins equally.
        notes: The claim is true as stated, and nobody should prefer that network. The same honesty comes cheaper from a temperature.

      - title: By the NLL, data wins
        figure: nll-against-images-on-cifar
        notes: >
          With few images CPC lowers the NLL, which does look like more data. But a temperature
          lowers it more at every point, and only rescales what the network knows. ex-07-exchange
          turns these curves into an exchange rate.

take-aways:
  - To resume a run, save the optimiser, the loss and the random numbers too.
  - Overconfidence grows when there are few examples of each class, and CPC helps most there.
  - Give the baseline every freedom that the new method has.
  - A lower ECE does not make a better model.
