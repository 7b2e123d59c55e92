ex-06-steps:
  minutes: 10
  starter: |
    steps = ...  # in one run of the recipe `paper`
    hours = ...  # for the whole study
  check: |
    compare(
        "steps", 35_200, "Multiply the batches in an epoch by `paper.epochs`.", within=0.5,
        known=[
            (35_000, "The last, short batch of an epoch is a step too: round up."),
            (45_000 / 256 * 200, "An epoch has a whole number of steps: round up."),
            (176, "That is one epoch."),
        ],
    )
    compare(
        "hours", 34 * 35_200 * 0.06 / 3600, "There are 34 runs, and a step takes 0.06 seconds.",
        within=0.15,
    )
  mistakes:
    - {right: "paper.steps_in_epoch(45_000)", wrong: "(45_000 // 256)", hint: round up}

ex-06-precision:
  minutes: 10
  starter: |
    rounded = ...  # a tensor of the million confidences, in bfloat16
  check: |
    expect(
        rounded.dtype == torch.bfloat16,
        f"`rounded` is in {rounded.dtype}. Use `.bfloat16()`, which keeps fewer digits than `.half()`.",
    )
    expect(rounded.numel() == 1_000_000, "`rounded` should hold a million confidences.")
    expect(
        rounded.min() > 0.98 and 0.18 < (rounded == 1).float().mean() < 0.21,
        "Spread the confidences evenly from 0.99 to 1 in full precision, and round them afterwards.",
    )
  mistakes:
    - {right: ".bfloat16()", wrong: ".half()", hint: fewer digits}

ex-06-forget:
  minutes: 30
  starter: |
    class ConstantRate(lab.Recipe):
        def rate_at(self, epoch):
            return 0.01


    def forgetting(momentum):
        """The largest difference in a weight between the whole run and the resumed one."""
        return ...
  check: |
    expect(
        float(forgetting(0.0)) < 1e-6,
        "The runs differ even without momentum. Start each from `new_perceptron()`, and use "
        "`ConstantRate` with a batch of all `n_rows` rows.",
    )
    expect(
        float(forgetting(0.9)) > 1e-6,
        "The runs agree even with momentum. Pass it to the recipe, and train two separate networks.",
    )
  mistakes:
    - {right: '"batch_size": n_rows', wrong: '"batch_size": 50', hint: a batch of all}
