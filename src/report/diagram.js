// Draws where an encoding's fields lie.

/** A row for so many bits, from the bit `top` down. A run is its highest bit, lowest bit and contents. */
function diagramRow(runs, number, top, columns) {
  const bottom = top - columns + 1;
  const cell = ([from, to, name]) => {
    const [high, low] = [Math.min(from, top), Math.max(to, bottom)];
    const isFixed = /^[01]+$/.test(name);
    const width = high - low + 1;
    let label = isFixed ? name.slice(from - high, from - low + 1) : name;
    if (name === "opcode" && width > from - to) label = `${width < 5 ? "op" : name} = ${number}`;
    const kind = isFixed ? "fixed" : name.startsWith("opcode") ? "opcode" : "field";
    const upright = !isFixed && label.length > 2 * width ? ".upright" : "";
    const bits = el("span.bits", el("span", high), width > 1 && el("span", low));
    const box = el(`div.run.${kind}${upright}`, bits, el("span.label", el("span", label)));
    box.style.gridColumn = `${top - high + 1} / span ${width}`;
    box.title = `${name}: ${from === to ? `bit ${from}` : `bits ${from}:${to}`}`;
    return box;
  };
  return el(`div.row.of${columns}`, runs.filter(([high, low]) => low <= top && high >= bottom).map(cell));
}

/** Each dword as one row and as two, the first dword on top. The style shows whichever fits, on screen or on paper. */
function diagram({ dwords, runs }, number) {
  const rows = (_, index) => [[31, 32], [31, 16], [15, 16]].map(([top, columns]) => diagramRow(runs, number, 32 * index + top, columns));
  return el("div.diagram", Array.from({ length: dwords }, rows));
}

/** The field that a run's contents name, such as `src0` for `!src0[8]`. */
const fieldOf = (contents) => contents.replace(/^!|\[.*/g, "");
const hasField = (layout, field) => layout.runs.some(([, , contents]) => fieldOf(contents) === field);

/** Explains whatever notation the diagrams of these layouts use. */
function diagramKey(layouts) {
  const labels = layouts.flatMap((layout) => layout.runs.map(([, , contents]) => contents));
  const [inverted, partial] = ["!", "["].map((sign) => labels.find((label) => label.includes(sign)));
  return el(
    "p.faint",
    "The first dword is on top. Hatched bits belong to no field, and are 0.",
    partial && [" Brackets, as in ", el("code", partial), ", say which bits of a value are stored there."],
    inverted && [" A ", el("code", "!"), ", as in ", el("code", inverted), ", says that the inverse is stored."],
  );
}
