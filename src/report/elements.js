// The pieces that pages are made of. A string only ever becomes a text node or an attribute's value, never markup.

/** Spells out characters that are invisible or would reorder the text around them. */
function visible(text) {
  const hidden = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/g;
  return String(text).replace(hidden, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

/** Children are nodes, strings or lists of them. Whatever is false or missing is left out. */
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) parent.append(child instanceof Node ? child : visible(child));
  }
  return parent;
}

/** An element from a name such as `span.badge.good`. */
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  return fill(element, children);
}

const address = (path) => "#" + path.map(encodeURIComponent).join("/");
const link = (path, ...children) => Object.assign(el("a", children), { href: address(path) });
const badge = ([words, tone]) => el(`span.badge.${tone}`, words);
const spaced = (items, gap = ", ") => items.map((item, index) => [index > 0 && gap, item]);
const breakable = (name) => name.split(/(?<=_)/).map((piece) => [piece, el("wbr")]);
const hex = (number) => `0x${number.toString(16)}`;
const part = (title, items) => items.length > 0 && [el("h2", title), items];

/** Our own prose, in which backticks mark code. */
const prose = (text) => text.split("`").map((piece, index) => (index % 2 ? el("code", piece) : piece));

function facts(rows) {
  const filled = rows.filter(([, value]) => value && value.length !== 0);
  return el("dl", filled.map(([key, value]) => [el("dt", key), el("dd", value)]));
}

function table(headings, rows) {
  const row = (cells, tag) => el("tr", cells.map((cell) => el(tag, cell)));
  return el("div.scroll", el("table", row(headings, "th"), rows.map((cells) => row(cells, "td"))));
}

const folded = (summary, open, ...children) => Object.assign(el("details", el("summary", summary), children), { open });

/** IR, with the lines that the set `other` lacks marked if it is given. */
function code(text, other) {
  const token = (word, index) => (index % 2 ? el(word[0] === "@" ? "span.call" : "span.type", word) : word);
  const line = (one) => {
    const tokens = one.split(/(@\w+|:[a-z]\w*)/).map(token);
    return [other && !other.has(one) ? el("mark", tokens) : tokens, "\n"];
  };
  return el("pre", text.trimEnd().split("\n").map(line));
}
