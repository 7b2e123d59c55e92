title: From classes to pairs
subtitle: How can we tell whether all of the probabilities are right?
notes: Open chapter 2 of the built book beside these slides, for its explorer. The proof needs a board.
outcomes:
  - Turn a posterior into its two-class posteriors, and back again.
  - Prove that a posterior is right exactly when all its pairs are.
  - Find wrong pairs in a model whose ECE is as small as it can be.

parts:
  - title: Pairwise posteriors
    minutes: 15
    chapter: 2
    slides:
      - title: A smudged letter
        points:
          - A classifier reads a smudged letter, and says “O, with probability 0.7”.
          - The word around it rules O out. Is it then a Q or a D?
        ask: The model's ECE is zero. Can we trust its answer to that question?
        answer: >
          No. The ECE looks only at the largest probability of each row, and this answer lies in the
          other 25. Recall the definition from the first lecture.

      - title: Every posterior holds many pairs
        equation: ['\beta_{ij} &= P(y = i', '\beta_{ij} = \frac{e^{l_i}}']
        points:
          - Told that the label is i or j, we believe i with probability β. σ is the logistic function.
        notes: >
          A posterior is the list of class probabilities at one input. The softmax's sum cancels
          from the ratio, so a network with 100 classes already holds 4,950 two-class classifiers.

      - title: Four classes hold six pairs
        printed: "0.667 0.769"
        points:
          - The posterior is (0.50, 0.25, 0.15, 0.10). Classes are numbered from 0.
          - Row i and column j give the chance that i beats j.
        notes: >
          Work out the first row together. Class 0 is twice as likely as class 1, so it wins two
          times in three. Entries that mirror each other add up to 1, and the diagonal means nothing.

      - title: The third pair
        points:
          - In a three-class model, class 0 beats class 1 with probability 2/3.
          - Class 1 beats class 2 with probability 3/4.
        ask: With your neighbour, find the third pair and the posterior. What does a temperature of 1/2 do to the pairs?
        answer: >
          Odds multiply, so the third pair is 6/7, and the posterior is (0.6, 0.3, 0.1). At T = 1/2
          the odds are squared, which gives 4/5, 9/10 and 36/37. A positive power leaves odds on the
          same side of 1, so no temperature changes a winner. This is ex-02-third.

  - title: Lemma 1
    minutes: 23
    chapter: 2
    slides:
      - title: Lemma 1
        latex: ['p = p^* \quad \Leftrightarrow \quad \beta_{ij} = \beta^*_{ij} \;\; \text{for every pair}']
        points:
          - A star marks the true value, at one input.
          - A posterior is the true one exactly when all its pairs are.
          - This asks for much more than being right on average.
        notes: >
          The lemma is from Cheng and Vasconcelos (2022), who call this equality "calibrated". One
          direction is immediate, since the pairs are computed from the posterior.

      - title: "The proof: two ways to write one term"
        equation: ['p_i - p^*_i &= p_i \sum_j']
        latex: ['p_i\, p^*_j - p^*_i\, p_j = (p_i + p_j)(p^*_i + p^*_j)(\beta_{ij} - \beta^*_{ij})']
        points:
          - The first line holds because both posteriors add up to 1.
        ask: Check the second line. How does the lemma follow?
        answer: >
          Put the two pairwise posteriors over a common denominator, and two products cancel. If
          every pair is right, every term of the sum is zero, and so is the error in every class.

      - title: A class's error is a sum over its pairs
        equation: ['\sum_{j \ne i} w_{ij}']
        points:
          - Each weight w is the product of the two brackets, so it is at most 1.
          - If no pair is out by more than ε, no class is out by more than (C − 1) ε.
          - A pair of two impossible classes has weight 0, so zeros do no harm.
        notes: C is the number of classes. The paper's own proof divides by probabilities, and this one does not.

      - title: Each pair draws a line
        figure: pairs-in-the-simplex
        ask: Can exactly one of the three pairs be wrong?
        answer: >
          No. Open the explorer in "The lemma in a picture", bring the model to the truth, and let
          the class try. Two lines fix the point, so when two pairs are right the third is too.

      - title: Change one pair, and no posterior is left
        printed: "from class 2: [0.545"
        lines: 4
        points:
          - The pairs of any one class are enough to recover a posterior.
          - We changed one pair from 0.6 to 0.9, and now the classes disagree.
        notes: >
          Recovering a posterior from pairs is called coupling. A softmax never contradicts itself
          like this, but two-class models that were trained separately nearly always do. The lab
          couples such models by least squares.

  - title: What the ECE cannot see
    minutes: 22
    chapter: 2
    slides:
      - title: A scrambled model
        points:
          - Start from the true posterior of a problem with ten classes.
          - Keep the largest probability of each row.
          - Deal out the other nine in reverse order.
        ask: "Which of these change: the accuracy, the ECE, the negative log-likelihood (NLL)?"
        answer: >
          Only the NLL, which reads the probability of the label
          wherever it ranks. The predictions and their confidences are the truth's.

      - title: The same accuracy, and the same ECE
        printed: "pairwise ECE   NLL"
        lines: 3
        points:
          - Each pair is a forecast for the rows whose label is one of its two classes.
          - The pairwise ECE pools the reliability diagrams of all the pairs.
        notes: The first model is the truth, so its ECE is pure noise.

      - title: A perfect ECE can hide wrong pairs
        figure: wrong-pairs-behind-a-low-ece
        points:
          - The scrambled model keeps the true top probability, and reverses the others.
        notes: >
          The scrambled model keeps the truth's top probability, and deals out the others in reverse
          order. Its accuracy and ECE are the truth's. Only the pairs, or the NLL, expose it.

      - title: Do good pairwise diagrams prove a model right?
        points:
          - Ten classes are equally common.
          - A model ignores its input, and gives each of them 1/10.
        ask: What is its pairwise ECE? Does that contradict Lemma 1?
        answer: >
          Zero. It says 1/2 to every pair, and is right half of the time. The lemma is about each
          input, and a diagram is an average over inputs. Labels can convict a pair, but cannot
          acquit one.

      - title: A real model has wrong pairs too
        figure: mistakes-in-each-pair-of-letters
        notes: >
          This is quadratic discriminant analysis on the Letter data, after a temperature. Its ECE
          of 2.2% would satisfy most users. Each dot is one of 325 pairs. Asked "F or I?", it errs
          more than six times as often as it expects to. With labels drawn from the model itself,
          no pair passes the limit.

      - title: From the lemma to a loss
        points:
          - If every pair must be right, then training should attend to every pair.
          - An example brings one label, and there are 100 classes.
        ask: On how many of the 4,950 pairs does the label give evidence? What would you do with the rest?
        answer: >
          On the 99 that contain it, which leaves 4,851. Collect proposals, and keep them for the
          next lecture. The CPC loss calls each of those pairs a draw.

take-aways:
  - A posterior holds a two-class posterior for every pair, and can be recovered from them.
  - It is the true one exactly when all its pairs are.
  - An ECE near zero can hide wrong pairs.
  - A pairwise ECE near zero can hide a useless model.
