title: Baselines, shift and ensembles
subtitle: Is CPC better than the cheaper tricks?
notes: >
  Open chapter 8 of the built book beside these slides, for its explorer. The CIFAR figures come from
  a small network on 10,000 images, and are not the paper's experiment.
outcomes:
  - Explain label smoothing, focal loss, mixup and Monte Carlo dropout.
  - Design a fair comparison, and read one.
  - Predict what shifted data and averaging do to calibration.

parts:
  - title: The rivals
    minutes: 13
    chapter: 8
    slides:
      - title: Four other ways to lower confidence
        rows:
          - [Method, What it changes]
          - [Label smoothing, "The target: a share of it is spread over all the classes"]
          - [Focal loss, "The loss: it fades as an example becomes easy"]
          - [Mixup, "The data: it trains on blends of two images, and of their labels"]
          - [Monte Carlo (MC) dropout, "The prediction: it averages passes with random units off"]
        notes: >
          Cross-entropy's target is one-hot, which no finite logits can reach, and each rival weakens
          that pull. The sources are Szegedy et al. (2016), Lin et al. (2017), Zhang et al. (2018),
          and Gal and Ghahramani (2016).

      - title: Is this comparison fair?
        points:
          - A paper tries eight settings of its new loss, and reports the best test ECE.
          - It runs each rival once, at its default strength.
        ask: With your neighbour, find three faults.
        answer: >
          The choice is made on test rows. The rivals are not tuned, so the paper measures the
          tuning. One seed shows no spread. No method has a temperature, and there is no accuracy or
          proper score beside the ECE.

      - title: Our rules, fixed before any test score
        points:
          - Search each method's strength on validation images, and state its budget.
          - Give all methods the same images, network and seeds.
          - Score each as trained, with a temperature, and with a richer repair.
        notes: A repair is a small second model, fitted on validation rows. Week 5 builds them.

      - title: The control lowers the ECE too
        figure: cpc-and-its-control-in-the-search
        notes: >
          These are the candidates of CPC and of the control, on validation images. With no pairwise
          term at all, shrinking the loss lowers the ECE a long way. But it costs accuracy, and CPC
          reaches the same ECE without that cost.

  - title: Clean images
    minutes: 13
    chapter: 8
    slides:
      - title: Eight ways to train on CIFAR
        rows:
          - [Kind, Methods]
          - [The baseline, Cross-entropy]
          - [The control, "Cross-entropy times a searched factor, which sets its step size"]
          - [Four rivals, "Label smoothing, focal loss, mixup and MC dropout"]
          - [Two forms of CPC, "With searched weights, and tuning itself on validation rows"]
        ask: Vote. Which is best calibrated as trained? Does a temperature change the order?
        answer: >
          As trained, label smoothing and mixup lead, and CPC is far ahead of cross-entropy. With a
          temperature, cross-entropy is among the best, and the two forms of CPC are last.

      - title: As trained, with a temperature, and repaired
        figure: seven-methods-on-cifar
        notes: >
          Each mark is one seed. The control gets about two thirds of CPC's gain on CIFAR-10. The
          repair, from chapter 13, levels them all, and then only the accuracy and the NLL can rank
          them. Say that this is a small network on 10,000 images, and not the paper's experiment.

      - title: Why a temperature cannot rescue CPC
        figure: cpc-crosses-the-diagonal
        notes: >
          Cross-entropy errs in one direction, which one number corrects. CPC is too timid on
          doubtful images and too bold on confident ones, so a temperature that helps one end hurts
          the other. A richer repair can bend the curve.

  - title: Which method to use
    minutes: 7
    chapter: 16
    slides:
      - title: Does CPC help on other tasks?
        figure: gain-against-overconfidence
        points:
          - The gain is the fall in the negative log-likelihood (NLL).
        ask: Your network is underconfident. Can CPC still be worth training with?
        answer: >
          Yes. On Omniglot it makes the raw NLL worse, and yet gives the best network after a repair.
          A repair mends the confidence, and what is left is CPC's worth as a regulariser. Label
          smoothing gains about as much. CLINC150 fine-tunes a pretrained model, and CPC does not help it.

      - title: A rule
        points:
          - Always repair. For calibration alone, that is enough.
          - In fine-tuning, search the learning rate. With many rows, try label smoothing.
          - From scratch, try label smoothing, CPC and mixup.
          - Choose by the validation NLL after repair. Switch only for 2% or more.
        notes: >
          The second line rests on one pretrained model and one task. At cross-entropy's best learning rate,
          neither CPC nor label smoothing gained 2%. The last line lets your own data decide, which the raw ECE does badly.

  - title: Shifted images
    minutes: 10
    chapter: 8
    slides:
      - title: Now the test images change
        figure: ten-corruptions
        ask: Accuracy will fall. What must confidence do, if the model is to stay calibrated?
        answer: >
          Fall just as fast. Nothing in training on clean images teaches it to. The corruptions are
          the book's own, and not CIFAR-C.

      - title: Calibration does not survive corrupted images
        figure: ece-under-shift-on-cifar
        notes: >
          Every curve rises, because each method loses far more accuracy than confidence. The
          explorer in chapter 8 shows the two coming apart. The corruptions are the book's own, and
          not CIFAR-C.

      - title: A winner under shift
        points:
          - A paper's new loss has the lowest ECE under shift, averaged over severities.
        ask: How could you get that result from any network, without sensing shift at all?
        answer: >
          Raise the temperature beyond its clean optimum. Ask for the signed gap at every severity,
          clean images included, and for the NLL. This is ex-08-timid.

  - title: Ensembles
    minutes: 17
    chapter: 9
    slides:
      - title: What averaging K networks does
        equation: ['-\ln \bar p_y', '\max_i \bar p_i']
        points:
          - The ensemble's negative log-likelihood (NLL) is at most its members' average.
          - So is its confidence.
        notes: The bar marks the mean of the members' probabilities. Both lines follow from convexity. Accuracy usually rises.

      - title: Average three calibrated models
        points:
          - Each of three models is exactly calibrated.
          - Each has its own, independent, noisy reading of the label.
        ask: Vote. Is their average calibrated, overconfident or underconfident?
        answer: >
          Underconfident. Three independent witnesses who agree should make us surer than any one of
          them is, and an average never does. The homework, ex-09-witnesses, has a case to work by hand.

      - title: A better classifier, and badly underconfident
        printed: one calibrated member
        lines: 2
        points:
          - Accuracy rises and confidence falls, and nothing stops them at the right place.
          - Real networks share their training set, so the effect is smaller for them.
        notes: So expect CPC to help while an ordinary ensemble is still overconfident, and to hurt once it is not.

      - title: Two remedies together overshoot
        figure: averaging-and-cpc-overshoot
        ask: Should the temperature be fitted before averaging, or after?
        answer: >
          After. Calibrated members make an underconfident ensemble, so repair the model that you
          will use. ex-09-order tries both.

take-aways:
  - Tune every method on validation rows, and report each after a repair too.
  - On CIFAR, CPC beat cross-entropy on the ECE, and lost to label smoothing, mixup and a temperature.
  - Calibration on clean data is no promise about shifted data.
  - Remedies add up. Calibrate the ensemble, and not its members.
