title: Three tests for any classifier
subtitle: Is the model really worse, or was it unlucky?
notes: >
  The tests are from the slides of Hillel et al. (2018), which give few formulas. Chapter 10 says which
  parts are theirs and which are our reconstruction. Open it beside these slides, for its explorer.
outcomes:
  - Derive the true-model test, and say what it cannot see.
  - Tell a test that reads the labels from a statistic that does not.
  - Choose between the paired test and the convex combination test.

parts:
  - title: The logit, and the problem
    minutes: 13
    chapter: 10
    slides:
      - title: Train, SwissMetro or car?
        equation: ['l_{ni} &= \sum_k']
        points:
          - 752 travellers each chose nine times. The multinomial logit is a linear softmax.
        notes: >
          SwissMetro was a plan for a fast underground railway. Row n has attributes x for each
          alternative i, such as time and cost. A traveller with no car gives it probability 0.

      - title: The classical tests count parameters
        printed: LR test p
        points:
          - Each model drops terms from the base model. LR is the likelihood ratio.
        ask: Why can we not compare a network with a random forest in this way?
        answer: >
          Neither is a special case of the other, and neither has a count of parameters that means
          anything. The information criteria AIC and BIC charge for each parameter too. We need
          tests that use only predictions on held-out rows.

      - title: To try a test, make one model true
        points:
          - Fit the base model, and draw new choices from it.
          - For those choices, it is the true model.
          - Fit the three smaller models to them, and test on held-out respondents.
        notes: In the tables, "base" is scored on the real choices, and the other four on the drawn ones.

  - title: The true-model test
    minutes: 20
    chapter: 10
    slides:
      - title: Does the model score what it expects to?
        equation: ['L &= \sum_n \ln']
        points:
          - L is the log-likelihood of model m, and μ is what it expects of itself.
        ask: L is far below μ. Is the model overconfident or underconfident?
        answer: Overconfident. The labels surprised it more than it expected.

      - title: The model also gives the variance
        equation: ['\sigma^2 = \sum_n']
        latex: ['z = (L - \mu) \,/\, \sigma']
        points:
          - If the model is true and the rows are independent, z is nearly standard normal.
        notes: Under the null hypothesis we know each row's distribution completely, so nothing is estimated.

      - title: A test by hand
        points:
          - A model says 0.9 on each of 100 rows with two classes, and 84 are right.
          - Each mistake lowers L by ln 9, so z depends only on the number that are right.
        ask: With your neighbour, find z. Do we reject at the 5% level?
        answer: >
          It expects 90, with a standard deviation of 3, so z = -2 and p = 0.046. We reject, narrowly.
          With only ten mistakes expected the normal curve is rough, which the next lecture takes up.

      - title: A verdict can be an accident of the split
        printed: splits that reject
        points:
          - The published table, from one split, rejects the three smaller models.
          - We repeated the test on 300 splits of the respondents.
        notes: >
          The published figures lie within our ranges, but we reject each smaller model in only 13% to
          15% of splits. The base model is rejected so often because one person's nine answers are not
          independent, which the next lecture mends.

      - title: Why is the test so weak?
        points:
          - The time-cost model lacks five terms, and the classical test always rejects it.
          - The true-model test rejects it in only 15% of splits.
        ask: What does a logit still get right when it lacks a variable?
        answer: >
          Its confidence still matches its accuracy, and that is all that L - μ measures. Despite its
          name, this is a test of calibration. ex-10-temperature makes that exact.

  - title: Comparing two models
    minutes: 12
    chapter: 10
    slides:
      - title: The Kullback–Leibler test
        equation: ['D = \sum_n \sum_i']
        points:
          - D is the divergence of model m from a reference r, over all the test rows.
          - Divide it by the standard deviation of their log-likelihood ratio.
        ask: Something that every test should need is missing from D. What?
        answer: >
          The labels. It cannot say which model is right, and will "reject" the true one. It
          measures whether this many rows could tell the two apart, which is useful in planning.

      - title: Two tests that do read the labels
        latex: ['S = \sum_n \ln \frac{p^r_{n y_n}}{p^m_{n y_n}}']
        points:
          - "The log-ratio test: is S too large for labels drawn from the model?"
          - "The paired test: is the mean of its terms zero? Neither model need be true."
        notes: The first can refute a model, and the second ranks two. The paired test is a t-test, after Vuong (1989).

  - title: Mixing two models
    minutes: 15
    chapter: 10
    slides:
      - title: The convex combination test
        equation: ['p_{ni}(\lambda) = ']
        points:
          - Mix in a share λ of the reference, and test λ = 0 by the likelihood ratio.
          - However complicated the models are, the mixture has one parameter.
        ask: λ cannot be negative. If the model is true, how often is the best λ exactly 0?
        answer: >
          About half of the time, when the curve starts downhill. So the p-value is half the usual
          one, and the 5% critical value is 2.71 and not 3.84.

      - title: No mixture improves the true model
        figure: likelihood-of-each-mixture
        notes: A curve that rises above the dashed line rejects its model. The first two panels are magnified.

      - title: A logit and a network improve each other
        figure: mixing-logit-and-network
        ask: The network is better by the paired test. How can the logit still help it?
        answer: >
          The network gives a few observed choices a tiny probability, and a small share of the logit
          lifts those at little cost to the rest. Move the slider in "A logit against two networks".
          To report the mixture's score, choose its weight on other rows, as in ex-10-deploy.

take-aways:
  - Predictions on held-out rows are enough for a test. No parameters need be counted.
  - The true-model test sees overall confidence, and is nearly blind to a missing variable.
  - To refute a model, use the log-ratio or the convex test. To rank two, use the paired test.
  - A verdict from one split can be an accident of that split.
