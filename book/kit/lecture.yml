# The teaching guide's single lecture. Its slides are those of the module, named by their titles.
# book/kit/lectures/README.md describes the format.

title: Calibrating classifiers
subtitle: Can we believe a network that says 90%?
notes: >
  Open the built book beside these slides, for the three sliders. For 50 minutes, stop after "What a
  threshold promises", and show "One label gives every pair a target", "BEC does the work" and
  "Train, and then repair". Students can then try `cpc report predictions.csv`, from their zip.
  Expect a question, since it recommends a richer repair than a temperature. That is chapter 13. The
  repair learns from thousands of further labelled rows, where CPC had only the 500.
outcomes:
  - Read a reliability diagram.
  - Doubt an expected calibration error (ECE) that is given alone.
  - Say what calibration by pairwise constraints (CPC) changes.

parts:
  - title: The diagram and the ECE
    minutes: 15
    slides:
      - A network says 85%
      - Calibrated means that the number holds
      - The reliability diagram
      - The expected calibration error (ECE)
      - The ECE in general
      - Two proper scores
      - Two models of the same letters

  - title: The noise floor
    minutes: 15
    slides:
      - What is the ECE of a perfect model?
      - Noise can hide a real fault
      - "The noise floor: a perfect model's mean ECE"

  - title: Temperature scaling
    minutes: 10
    slides:
      - Temperature scaling
      - Find the temperature
      - Near 2, on the test rows
      - One number mends most of it
      - What a threshold promises

  - title: Pairs, and Lemma 1
    minutes: 15
    slides:
      - Every posterior holds many pairs
      - Lemma 1
      - Each pair draws a line
      - The third pair
      - A perfect ECE can hide wrong pairs

  - title: The CPC loss
    minutes: 20
    slides:
      - One label gives every pair a target
      - The CPC loss
      - Only BEC reaches every wrong class
      - BEC does the work
      - On Letter, CPC works
      - With 8,000 rows, the same weights do harm
      - Train, and then repair

  - title: The results on CIFAR
    minutes: 15
    slides:
      - Four other ways to lower confidence
      - Eight ways to train on CIFAR
      - As trained, with a temperature, and repaired
      - Why a temperature cannot rescue CPC
      - Calibration does not survive corrupted images

take-aways:
  - Look at the reliability diagram, and not only at the ECE.
  - Read an ECE against its noise floor, beside the accuracy and a proper score.
  - Fit a temperature on validation rows before you try anything else.
  - CPC can leave a network underconfident. Train, and then repair.
