// How Sphinx's search orders its results: whole names, then pages, then parts of names, and last
// the parameters of functions. Its own order misses names with "::", and buries pages under names.
var Scorer = {
  score([, name, , description, score]) {
    if (description?.includes(" parameter, in ")) return 0;
    const query = new URLSearchParams(location.search).get("q").trim();
    const isWhole = name === query || name.endsWith(`::${query}`) || name.endsWith(`.${query}`);
    return isWhole ? score + 100 : score;
  },
  title: 20,
  partialTitle: 8,
  term: 6,
  objNameMatch: 4,
  objPartialMatch: 3,
  partialTerm: 1,
  objPrio: {},
  objPrioDefault: 0,
};
