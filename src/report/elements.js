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

/** A row for each dword, the first on top, or two in a narrow window. A run is its highest bit, lowest bit and contents. */
function diagram({ dwords, runs }, number) {
  const isWhole = runs.filter(([, , name]) => name === "opcode").length === 1;
  const columns = matchMedia("(max-width: 38rem)").matches ? 16 : 32;
  const row = (top) => {
    const bottom = top - columns + 1;
    const cell = ([from, to, name]) => {
      const [high, low] = [Math.min(from, top), Math.max(to, bottom)];
      const isFixed = /^[01]+$/.test(name);
      const width = high - low + 1;
      let label = isFixed ? name.slice(from - high, from - low + 1) : name;
      if (name === "opcode" && isWhole && width > from - to) label = `${width < 5 ? "op" : name} = ${number}`;
      const kind = isFixed ? "fixed" : name.startsWith("opcode") ? "opcode" : "field";
      const upright = !isFixed && label.length > 2 * width ? ".upright" : "";
      const bits = el("span.bits", el("span", high), width > 1 && el("span", low));
      const box = el(`div.run.${kind}${upright}`, bits, el("span.label", el("span", label)));
      box.style.gridColumn = `${top - high + 1} / span ${width}`;
      box.title = `${name}: ${from === to ? `bit ${from}` : `bits ${from}:${to}`}`;
      return box;
    };
    return el(`div.row.of${columns}`, runs.filter(([high, low]) => low <= top && high >= bottom).map(cell));
  };
  const tops = Array.from({ length: dwords }, (_, index) => 32 * index + 31);
  return el("div.diagram", tops.flatMap((top) => (columns === 32 ? [top] : [top, top - 16])).map(row));
}
