// The page of a difference. It tells all that differs in its opcode, so that a new name cannot hide a new meaning.

function findingLabel({ name, new_name, text }) {
  return new_name && new_name !== name ? `${name} → ${new_name}` : (name ?? text);
}

/** What a finding says beyond its heading. */
function findingDetail(finding) {
  if (finding.kind === "renamed") return findingLabel(finding);
  return finding.kind === "moved" ? finding.places.join(" → ") : finding.reason && prose(finding.reason.replace(/^unknown: /, ""));
}

/** The input that shows a changed meaning, and the commands that run it. */
function witness({ text, counterexample, comparison }) {
  const lines = text.split("\n").slice(1).map((line) => line.trim());
  const order = el("p", `The first result is that of ${comparison.a}, and the second that of ${comparison.b}.`);
  const commands = counterexample.reproduce.length > 0 && el("pre", counterexample.reproduce.join("\n"));
  return part("An input that shows it", [el("pre.wrap", lines.join("\n")), order, commands]);
}

function findingSide(finding, side) {
  const [opcode, other] = [finding.sides[side], finding.sides[1 - side]];
  if (!finding.places[side]) return false;
  if (!opcode) return folderSide([finding.comparison.a, finding.comparison.b][side]);
  const title = `${opcode.name} on ${opcode.arch}`;
  return el(
    "section",
    el("h2", listed.has(opcode) ? link(opcodePath(opcode), title) : title),
    facts([
      ["Opcode", place(opcode)],
      ["Modifiers", modifierList(opcode)],
      ["Variants", opcode.variants.join(", ")],
      ["Errata", opcode.errata?.join(", ")],
    ]),
    operandTable(opcode),
    meaning(opcode, other),
  );
}

const folderSide = (name) => el("section", el("h2", name), el("p", "The report does not show what a snapshot folder holds."));

function movedFields({ comparison, format }) {
  const names = [comparison.a, comparison.b];
  const layouts = names.map((name) => layoutOf(name, `${format} plain`));
  const side = (name, index) => (layouts[index] ? part(name, [diagram(layouts[index], "n")]) : folderSide(name));
  return [names.map(side), layouts.some(Boolean) && diagramKey(layouts.filter(Boolean))];
}

function findingPage(finding) {
  const warning = meaningBadge(finding.together);
  const entry = (one) => el("li", one.heading, findingDetail(one) && [": ", findingDetail(one)]);
  const hasMarks = finding.sides.every((opcode) => opcode?.ir !== undefined) && finding.sides[0].ir !== finding.sides[1].ir;
  const opcodes = () => [
    el("ul", finding.together.map(entry)),
    finding.together.filter((one) => one.counterexample).map(witness),
    el("div.sides", findingSide(finding, 0), findingSide(finding, 1)),
    hasMarks && el("p.faint", "A marked line of IR is not on the other side."),
  ];
  return [
    el("h1", el("code", findingLabel(finding)), warning && [" ", badge(warning)]),
    el("p.faint", comparisonLabel(finding.comparison), !finding.name && [": ", finding.heading]),
    finding.name ? opcodes() : movedFields(finding),
  ];
}
