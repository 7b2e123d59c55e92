// Sphinx's own weights for search, and one rule of ours: a term's definition comes first.
var Scorer = {
  score: ([page, , anchor, , score]) =>
    page === "book/notation" && anchor ? 1000 + score : score,
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
