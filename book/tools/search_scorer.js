// Sphinx's own weights for search, and one rule of ours: a term's definition comes first.
var Scorer = {
  score: (result) => {
    const [page, title, anchor, , score] = result;
    if (page !== "book/notation" || !anchor) return score;
    // A hit on another name for a term bears only the page's title.
    const { alltitles, docnames } = Search._index;
    const isHere = ([file, id]) => docnames[file] === page && `#${id}` === anchor;
    const term = Object.keys(alltitles).find((heading) => alltitles[heading].some(isHere));
    if (!title.includes(" > ")) result[1] = `${title} > ${term}`;
    return 1000 + score;
  },
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
