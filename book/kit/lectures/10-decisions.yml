title: Decisions
subtitle: What does calibration buy the person who has to act?
notes: Open chapter 14 of the built book beside these slides, for its explorer.
outcomes:
  - Turn two costs into a threshold, and put a price on miscalibration.
  - Correct a model for class weights, or for a changed prior.
  - Say what abstaining and conformal sets promise, and what they do not.

parts:
  - title: From costs to a threshold
    minutes: 23
    chapter: 14
    slides:
      - title: Keep a seat on the train?
        points:
          - A seat kept in vain costs 1, and a passenger left without one costs 9.
          - This traveller comes with probability 0.2.
        ask: Do we keep the seat? At what probability would you change your mind?
        answer: >
          Keeping it costs 0.8 on average, and not keeping it 1.8. So we keep it, for someone who
          will probably not come. The two costs are equal at a probability of 0.1.

      - title: The costs give the threshold
        equation: ['p > t = ']
        points:
          - Act when this holds, where a false alarm costs a, and a miss costs b.
          - No data went into the threshold. One calibrated model serves every user.
        notes: The familiar threshold of one half is right only if both mistakes cost the same.

      - title: The most accurate rules are the dearest
        printed: never keep a seat
        points:
          - The journeys are from the SwissMetro survey, and the costs are ours.
          - With unequal costs, accuracy is the wrong score.
        notes: A threshold of one half costs more than keeping a seat for everybody.

      - title: When is a wrong probability free?
        points:
          - The threshold is 0.1.
          - For one traveller the model says 0.6, and the truth is 0.3.
          - For another it says 0.08, and the truth is 0.15.
        ask: What does each error cost?
        answer: >
          The large one is free, since we keep the seat either way. The small one crosses the
          threshold, and costs 0.15 times 9, minus 0.85, which is 0.5.

      - title: What miscalibration costs
        figure: cost-against-threshold
        notes: >
          Each curve is one model's cost at every threshold, and the dashed line is the threshold
          that the costs give. In the book, move the cost of a miss, and then switch the repair on.
          The least cost of a calibrated model stays near the line.

      - title: Repair first, and then set the threshold
        table: net benefit per 100 rows
        points:
          - The detector of Hs, before and after its repair, at two thresholds.
          - Net benefit is the true alarms, less a ninth of the false ones.
        notes: >
          A missed H costs nine times as much as a false alarm, so the threshold is 0.1. Neither step
          is enough alone. On the unrepaired risks, the right threshold is worse than having no detector.

      - title: A decision curve serves every user's costs
        figure: decision-curve
        notes: >
          The curve gives the net benefit at each threshold, beside an alarm for every row and for
          none. It is for judging a model. The threshold still comes from the costs.

  - title: Priors and subgroups
    minutes: 15
    chapter: 14
    slides:
      - title: Class weights change the prior
        equation: ["z' = z + "]
        points:
          - This moves log-odds z from a prior π to another.
          - Balanced weights train a model for a prior of one half.
        ask: A balanced model says 0.5, and the event's real share is 0.1. What should we believe?
        answer: >
          0.1, since the row holds no evidence either way. Whoever balances and also uses the
          threshold from the costs has allowed for the rare class twice.

      - title: One constant undoes the weights
        printed: balanced, corrected
        notes: >
          The correction needs no validation rows. The same formula serves when the event becomes
          more common, provided that each class still looks as it did. ex-14-shift breaks that assumption.

      - title: Calibrated overall, and wrong in each group
        figure: calibration-of-a-subgroup
        points:
          - Some travellers hold a season ticket.
          - The model was not told which.
        ask: Can a repair of the probabilities mend this?
        answer: >
          Not one that sees only the probability. A holder and another traveller with the same
          probability need corrections in opposite directions. The model, or its repair, has to be
          told the group.

  - title: Declining to answer
    minutes: 7
    chapter: 14
    slides:
      - title: A third action
        points:
          - Either mistake now costs 1.
          - Asking the traveller costs 0.05, and settles the matter.
        ask: At what confidence should the model answer by itself?
        answer: At 0.95 or more, since answering with confidence c costs 1 - c on average. The rule is from Chow (1970).

      - title: Calibration decides where the rule lands
        figure: abstaining-before-and-after-repair
        notes: >
          The curve depends on how the model orders its cases, and hardly moves. With a rare class,
          look at what was kept. High accuracy may only mean that every case of interest was set aside.

  - title: Conformal sets
    minutes: 15
    chapter: 14
    slides:
      - title: Answer with a set of classes
        points:
          - On n held-out rows, note the probability that the model gave to the label.
          - Take the k-th smallest, where k is (n + 1) / 10, rounded down.
          - For a new row, answer with every class that reaches that value.
        ask: Why does the set miss the label at most one time in ten?
        answer: >
          If the new row is drawn like the others, its label's probability is equally likely to take
          any of the n + 1 places in their order. At most k of those lie below the cut-off.

      - title: Even random numbers cover 90%
        table: on train journeys
        ask: If coverage cannot tell a good model from a bad one, what can? What else is hidden?
        answer: >
          The size of the sets. The promise is also only an average, and the logistic model misses
          most of the train journeys, which are those that we care about. ex-14-classes mends that.

      - title: Two different promises
        table: Split conformal sets
        notes: A set does not tell the railway what to do, since it has no probability to multiply by a cost.

      - title: Does CPC make the sets larger?
        figure: conformal-set-sizes
        notes: >
          On Letter its sets are smaller at a coverage of 90%, and larger at 99%. The exclusion term
          levels the wrong classes, so when CPC is badly wrong the label lies further down its order.

take-aways:
  - Costs give the threshold, and calibration makes that threshold right.
  - An error costs something only if it carries a case across the threshold.
  - Class weights change the prior. One constant undoes that.
  - Calibration and coverage are averages. Check them within the groups that matter.
