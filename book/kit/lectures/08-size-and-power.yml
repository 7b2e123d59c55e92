title: Do the tests work?
subtitle: A test at the 5% level makes a promise
notes: Every figure here is a simulation, in which we know the truth because we drew the labels from it.
outcomes:
  - Measure the size and the power of a test by simulation.
  - Recognise what breaks a test, and apply the remedy.
  - Choose the test that answers your question.

parts:
  - title: Size and power
    minutes: 18
    chapter: 11
    slides:
      - title: Size and power
        points:
          - The size is how often a test rejects when its null hypothesis is true.
          - The power is how often it rejects when a given alternative is true.
          - To measure either, draw the labels from a model of your choice, many times.
        ask: Sketch the histogram of 1,000 p-values when the null is true.
        answer: >
          It is flat, since a p-value is below any level just that often. A size measured on 1,000
          runs has a standard error of 0.7 points.

      - title: The p-values of three tests
        figure: histograms-of-p-values
        ask: Two things here are odd. Can you explain them?
        answer: >
          The convex test has a spike at 1, because the best weight is exactly 0 in half of the runs.
          The true-model test stays flat when the model is false, because that model is still calibrated.

      - title: How many rows are enough?
        figure: size-and-power
        notes: >
          From 100 rows on, the four real tests keep their size. At 500 rows the log-ratio and convex
          tests have a power of 96%, and the paired test 41%. It is harder to show that the
          reference is better than that the model is not perfect. The Kullback-Leibler (KL)
          statistic does the same in both panels, since it never sees a label.

      - title: Two wrong models
        points:
          - The first ignores every attribute of the journey, and gives the overall shares.
          - The second is the truth, made slightly overconfident.
        ask: Vote. Which of them passes the true-model test on 2,034 rows?
        answer: The useless one, because it is honest about knowing nothing.

      - title: A pass means calibrated, and never good
        table: constants only
        points:
          - The share of runs, in per cent, in which each test rejects.
        notes: The first column settles the vote. The other tests have the truth as their reference.

  - title: Rows that belong together
    minutes: 15
    chapter: 11
    slides:
      - title: Nine answers from one person
        points:
          - Every variance so far was a sum over independent rows.
          - Suppose that each person gives the same answer nine times.
        ask: By what factor is the variance too small? Would more people help?
        answer: >
          By nine, so z is three times too large, and a true model is rejected about half of the
          time. That factor is called the design effect. More people do not change it. ex-11-design
          has the general case.

      - title: Add up each group before squaring
        equation: ['\hat\sigma^2 = \sum_g']
        points:
          - The residual e is a row's score minus its expected score.
          - A group is a respondent, a patient, a video or a document.
          - The estimate now rests on the number of groups, and not of rows.
        notes: >
          This is the variance of Liang and Zeger (1986). The library never lets it fall below the
          variance for independent rows, and ex-11-floor shows why.

      - title: Naming the groups restores the size
        figure: size-with-grouped-rows
        notes: >
          At a design effect of 4.4, the true-model test rejects a true model 36% of the time. The
          real SwissMetro choices have a design effect of about 8.

  - title: Fitted models, confident models and rare events
    minutes: 20
    chapter: 11
    slides:
      - title: A fitted model is never exactly true
        latex: ['\operatorname{Var}(L - \mu) \approx \sigma^2 \left(1 + \frac{N}{n_\text{train}}\right)']
        points:
          - The fit absorbs the chance errors of its training rows, and passes them on.
          - With as many test rows N as training rows, the variance doubles.
        notes: >
          The test sharpens as fast as the fit does, so more data does not remove the effect. The
          argument is for maximum likelihood with no penalty, so do not rely on it for a network.

      - title: Two mistakes in 200 rows
        points:
          - A very confident model expects 0.38 mistakes in 200 rows, and makes two.
          - The normal approximation gives p < 0.0001.
        ask: Do you believe that? How could we get a p-value with no approximation?
        answer: >
          No. What counts is the expected number of mistakes, and not of rows. The null says exactly
          how labels are drawn, so draw them many times, and count how often the score is as
          extreme. That Monte Carlo p-value is 0.014.

      - title: The null is nothing like a bell
        figure: null-of-a-confident-model
        notes: The spike holds the draws with no mistake, and the humps those with one, two and three.

      - title: A sample with no event
        points:
          - Each of 200 patients has a risk of 1%, and none falls ill.
          - One model says too little and one too much. On average they score the same.
        ask: What does a t-test on the 200 differences in score conclude?
        answer: >
          That the low model is certainly better. It wins every row by almost the same margin, so the
          variance all but vanishes. Yet 13% of samples hold no event.

      - title: Allow for one event that was not seen
        figure: wrong-conclusions-on-rare-events
        notes: >
          The predictions say what an event would have cost, so the library adds one on the side of
          the loser. The price is silence, even when the finding would have been right.

  - title: Choosing a test
    minutes: 7
    chapter: 11
    slides:
      - title: Choose the test by the question
        table: What it does not show
        notes: Cover the middle column, and let the class name each test.

      - title: Two networks, or two losses?
        points:
          - You train one network with cross-entropy, and one with CPC.
          - On 10,000 rows, the paired test favours CPC, with p = 0.001.
        ask: A reviewer is not persuaded that CPC is the better loss. What has the test left out?
        answer: >
          The seed and the training sample. To compare losses, make the training run the unit. The
          homework, ex-11-algorithms, asks for the experiment, and every project needs it.

take-aways:
  - Before you trust a test, simulate its null.
  - If rows share a source, name the groups.
  - When mistakes or events are rare, count them and not the rows.
  - A test of two sets of predictions is no test of two ways to train.
