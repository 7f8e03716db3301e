// Finds a group's items by the words that the user typed.

/** What a search sees of an item, in lower case, worked out when it is first needed. */
function searchable(item) {
  const lower = (words) => words.filter(Boolean).map((word) => word.toLowerCase());
  if (!item.searchable) {
    const names = lower([item.label, ...(item.names?.() ?? [])]);
    const text = lower([item.label, item.note, item.badge?.[0], ...item.words]).join(" ");
    item.searchable = { names, text, spelled: `${text} ${names.join(" ")}` };
  }
  return item.searchable;
}

/** The items that have every word: first those that a word names exactly, then those whose name it begins. */
function matches(items, query) {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  // Only what looks like a mnemonic is held against every spelling, or `64` would find all that takes `_e64`.
  const has = (item, term) => searchable(item)[term.includes("_") ? "spelled" : "text"].includes(term);
  const rank = (item) => {
    const { names } = searchable(item);
    if (terms.some((term) => names.includes(term))) return 0;
    // Under headings, only exact names are worth breaking the order for.
    return !item.heading && terms.some((term) => names.some((name) => name.startsWith(term))) ? 1 : 2;
  };
  const ranks = [[], [], []];
  for (const item of items) {
    if (terms.every((term) => has(item, term))) ranks[rank(item)].push(item);
  }
  return ranks.flat();
}
