ex-03-two:
  minutes: 5

ex-03-gradient:
  minutes: 25

ex-03-bdc:
  minutes: 25
  starter: |
    logits = torch.from_numpy(np.random.default_rng(0).normal(size=(1000, 26)))
    target = torch.zeros(1000, dtype=torch.long)

    # CE / BDC for each row, after adding a lead of 0, 5 or 10 to the label's logit.
    ratios = {0: ..., 5: ..., 10: ...}
  check: |
    for lead in (0, 5, 10):
        terms = cpc_terms(logits + lead * (torch.arange(26) == 0), target, reduction="none")
        right = (terms.ce / terms.bdc).numpy()
        expect(np.ndim(ratios[lead]), 'Keep a ratio for each row, with reduction="none".')
        compare(
            f"ratios[{lead}]", right, "Add the lead to the label's logit alone, in column 0.",
            within=0.01,
            known=[
                (right / 25, "BDC is the mean over the label's 25 pairs, and not their sum."),
                (1 / right, "That is BDC / CE. Turn it over."),
            ],
        )
  mistakes:
    - {right: "lead * (torch.arange(26) == 0)", wrong: lead, hint: the label's logit alone}

ex-03-repair:
  minutes: 15
  starter: |
    # A table like `large`, with a row for CE and one for CPC, after scaling.
    repaired = ...
  check: |
    unscaled, scaled = ([scores(pair[k])["ECE %"] for pair in plenty.values()] for k in (0, 1))
    compare(
        'repaired["ECE %"]', scaled, "Apply `scores` to the networks in `plenty`.", within=0.06,
        known=[(unscaled, "These are the scores before scaling. `fit` returns the scaled second.")],
    )
  mistakes:
    - {right: "(_, p)", wrong: "(p, _)", hint: before scaling}
