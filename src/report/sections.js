// What each section lists and shows. A section has groups, one of which is chosen, and a group has items:
// { id, label, note, badge, words, heading, page }, where `words` is what a search sees besides the label and the note.

const data = JSON.parse(document.getElementById("data").textContent);
const archs = new Map(data.archs.map((arch) => [arch.name, arch]));
const opcodesOf = (arch) => archs.get(arch)?.opcodes ?? [];
const opcodeId = (opcode) => `${opcode.name}.${opcode.format}`;
const opcodePath = (opcode) => ["instructions", opcode.arch, opcodeId(opcode)];
const place = (opcode) => `${opcode.format} ${opcode.opcode}`;

const ORIGINS = {
  manual: "The manual's pseudocode",
  restored: "The manual's pseudocode for a twin or a sibling architecture",
  erratum: "Our replacement for pseudocode that is wrong",
  ours: "Our reading of the manual's prose",
};

const EVIDENCE = {
  manual: "The manual alone",
  second_source: "A second source: tinygrad's tests, a compiler, or a recording on another chip",
  recording: "Results that the authors of AMD's simulator rocjitsu recorded on a GPU of this architecture",
};

function originBadge(opcode) {
  if (opcode.out_of_scope) return ["out of scope", "plain"];
  if (opcode.errata.length > 0) return ["erratum", "doubt"];
  return opcode.origin !== "manual" && [opcode.origin, "note"];
}

function operandTable(opcode) {
  const row = (operand) => {
    const words = operand.split(" ");
    const [field, kind, type] = words.slice(-3).map((word) => el("code", word));
    return [field, words.length > 3 ? words[0] : "in", kind, type];
  };
  return opcode.operands.length ? table(["Field", "Access", "Class", "Type"], opcode.operands.map(row)) : el("p", "None.");
}

function encodings(opcode) {
  return opcode.encoding.map((name, index) => {
    const layout = archs.get(opcode.arch).layouts[name];
    return folded(`${name}, ${4 * layout.dwords} bytes`, index === 0, diagram(layout, opcode.opcode));
  });
}

function meaning(opcode, other) {
  if (opcode.out_of_scope) return el("p", "Out of scope: ", opcode.out_of_scope, ". It assembles, but does not run.");
  const otherLines = other?.ir === undefined ? undefined : new Set(other.ir.split("\n"));
  const helpers = opcode.helpers.filter((name) => Object.hasOwn(data.helpers, name));
  return [
    opcode.ir.trim() ? code(opcode.ir, otherLines) : el("p", "It has no effect in the model."),
    // A definition of ours is a single call, which would say nothing by itself.
    helpers.map((name) => folded(el("code", `@${name}`), opcode.ir.trim() === `@${name}`, code(data.helpers[name]))),
  ];
}

const errataOf = (arch) => data.errata.filter((erratum) => erratum.archs.includes(arch));
const erratumText = (erratum) => [el("p", prose(erratum.wrong)), el("p.faint", "Evidence: ", prose(erratum.evidence))];

/** Where a finding's opcode is on each side of its comparison, as `vop2 3`. */
function placesOf(finding) {
  const own = finding.opcode === undefined ? undefined : place(finding);
  return [finding.kind === "removed" ? own : finding.from, finding.kind === "added" ? own : finding.to];
}

const sidesOf = (comparison, finding) =>
  placesOf(finding).map((at, side) => opcodesOf(side ? comparison.b : comparison.a).find((one) => place(one) === at));
const findingId = (finding) => [finding.kind, finding.name ?? "fields", finding.from ?? finding.format].join(".").replace(" ", "-");
const comparisonId = (comparison) => `${comparison.a}..${comparison.b}`;
const comparisonLabel = (comparison) => `${comparison.a} → ${comparison.b}`;

function differencesOf(opcode) {
  return data.comparisons.flatMap((comparison) => {
    const isOwn = (finding) =>
      placesOf(finding).some((at, side) => at === place(opcode) && (side ? comparison.b : comparison.a) === opcode.arch);
    return comparison.findings.filter(isOwn).map((finding) => {
      const path = ["differences", comparisonId(comparison), findingId(finding)];
      return el("p", comparisonLabel(comparison), ": ", link(path, finding.heading));
    });
  });
}

function instructionPage(opcode) {
  const names = [opcode.name, ...opcode.aliases];
  const namesakes = (arch) => arch.opcodes.filter((one) => [one.name, ...one.aliases].some((name) => names.includes(name)));
  const others = data.archs.flatMap(namesakes).filter((one) => one !== opcode);
  const errata = errataOf(opcode.arch).filter((erratum) => opcode.errata?.includes(erratum.name));
  return [
    el("h1", el("code", opcode.name)),
    el("p.faint", `${opcode.arch}, ${opcode.format} opcode ${opcode.opcode}`),
    facts([
      ["Example", el("code", opcode.example)],
      ["Aliases", opcode.aliases.join(", ")],
      ["Origin", ORIGINS[opcode.origin] ?? opcode.origin],
      ["Evidence", EVIDENCE[opcode.evidence]],
      ["In the manual", opcode.source],
      ["Modifiers", opcode.modifiers.join(", ")],
      ["Properties", [...opcode.traits, ...(opcode.flags ?? [])].join(", ")],
      ["Also in", spaced(others.map((one) => link(opcodePath(one), `${one.arch} ${one.format}`)))],
    ]),
    part("Encoding", encodings(opcode)),
    part("Operands", [operandTable(opcode)]),
    part("Errata", errata.map((one) => el("div.card", link(["errata", opcode.arch, one.name], one.name), erratumText(one)))),
    part("IR", [meaning(opcode)]),
    part("Between generations", differencesOf(opcode)),
  ];
}

function findingPage(comparison, finding) {
  const [title, ...lines] = finding.text.split("\n").map((line) => line.trim());
  const sides = sidesOf(comparison, finding);
  const side = (opcode, index) =>
    opcode &&
    el(
      "section",
      el("h2", link(opcodePath(opcode), `${opcode.name} on ${opcode.arch}`)),
      facts([
        ["Opcode", place(opcode)],
        ["Modifiers", opcode.modifiers.join(", ")],
        ["Variants", opcode.variants.join(", ")],
        ["Errata", opcode.errata?.join(", ")],
      ]),
      operandTable(opcode),
      meaning(opcode, sides[1 - index]),
    );
  const fields = (name) => {
    const layout = archs.get(name)?.layouts[`${finding.format} plain`];
    return layout && part(name, [diagram(layout, "n")]);
  };
  return [
    el("h1", el("code", findingLabel(finding))),
    el("p.faint", comparisonLabel(comparison), ": ", finding.heading),
    finding.reason ? el("p", finding.reason) : finding.kind === "moved" && finding.name && el("p", title),
    lines.length > 0 && part("An input that shows it", [el("pre.wrap", lines.join("\n"))]),
    finding.counterexample?.reproduce.length > 0 && el("pre", finding.counterexample.reproduce.join("\n")),
    finding.name ? el("div.sides", sides.map(side)) : [comparison.a, comparison.b].map(fields),
  ];
}

function findingLabel({ name, new_name, text }) {
  return new_name && new_name !== name ? `${name} → ${new_name}` : (name ?? text);
}

const ruleBadge = (rule) => rule.results[0]?.badge ?? ["not on these targets", "plain"];

function rulePage(rule) {
  const result = (one, index) => {
    const summary = [badge(one.badge), " ", one.variant && [el("code", one.variant), " "], "on ", one.targets.join(", ")];
    return folded(summary, index === 0, el("p", one.headline), one.details && el("pre", one.details.replace(/^ {2}/gm, "")));
  };
  return [
    el("h1", el("code", rule.name), " ", badge(ruleBadge(rule))),
    facts([
      ["File", `${rule.file}:${rule.line}`],
      ["Tags", rule.tags.join(", ")],
    ]),
    el("pre", rule.source),
    part("Verdicts", rule.results.map(result)),
  ];
}

function instructionGroup(arch) {
  const item = (opcode) => ({
    id: opcodeId(opcode),
    label: opcode.name,
    note: opcode.format,
    badge: originBadge(opcode),
    words: [opcode.example.split(" ")[0], ...opcode.aliases, opcode.origin, opcode.evidence, ...(opcode.errata ?? [])],
    page: () => instructionPage(opcode),
  });
  return { id: arch.name, label: arch.name, items: arch.opcodes.map(item) };
}

function differenceGroup(comparison) {
  const item = (finding) => ({
    id: findingId(finding),
    label: findingLabel(finding),
    note: finding.from?.split(" ")[0] ?? finding.format,
    heading: finding.heading,
    words: [finding.heading, finding.kind],
    page: () => findingPage(comparison, finding),
  });
  return { id: comparisonId(comparison), label: comparisonLabel(comparison), items: comparison.findings.map(item) };
}

function ruleGroups() {
  const seen = new Map();
  const items = data.rules.map((rule) => {
    // Two files may each have a rule of one name.
    const earlier = seen.get(rule.name) ?? 0;
    seen.set(rule.name, earlier + 1);
    return {
      id: earlier ? `${rule.name}~${earlier}` : rule.name,
      label: rule.name,
      heading: rule.file,
      badge: ruleBadge(rule),
      words: [rule.file, rule.source, ...rule.tags],
      page: () => rulePage(rule),
    };
  });
  const group = (verdict) => ({ id: verdict, label: verdict, items: items.filter((item) => item.badge[0] === verdict) });
  const verdicts = [...new Set(items.map((item) => item.badge[0]))];
  return items.length ? [{ id: "all", label: "all rules", items }, ...verdicts.map(group)] : [];
}

function errataGroup(arch) {
  const item = (erratum) => {
    const subjects = arch.opcodes.filter((opcode) => opcode.errata?.includes(erratum.name));
    const links = () => subjects.map((one) => el("li", link(opcodePath(one), one.name), " ", el("span.faint", one.format)));
    return {
      id: erratum.name,
      label: erratum.name,
      words: [erratum.wrong, erratum.evidence, ...subjects.map((one) => one.name)],
      page: () => [
        el("h1", el("code", erratum.name)),
        el("p.faint", "On ", erratum.archs.join(", ")),
        erratumText(erratum),
        subjects.length > 0 && part(`Instructions of ${arch.name}`, [el("ul.columns", links())]),
      ],
    };
  };
  const correction = (one) => el("div.card", el("p", one.evidence), el("pre", one.changes.join("\n")));
  const tables = {
    id: "tables",
    label: "field and opcode tables",
    words: arch.corrections.flatMap((one) => [one.evidence, ...one.changes]),
    page: () => [el("h1", `Corrections to the tables of ${arch.name}`), arch.corrections.map(correction)],
  };
  return { id: arch.name, label: arch.name, items: [tables, ...errataOf(arch.name).map(item)] };
}

const SECTIONS = [
  { id: "instructions", label: "Instructions", groups: data.archs.map(instructionGroup) },
  { id: "differences", label: "Differences", groups: data.comparisons.map(differenceGroup) },
  { id: "rules", label: "Rules", groups: ruleGroups() },
  { id: "errata", label: "Errata", groups: data.archs.map(errataGroup) },
].filter((section) => section.groups.length > 0);

function overview() {
  const count = (items, test) => items.filter(test).length;
  const archRow = ({ name, opcodes }) => [
    link(["instructions", name], name),
    opcodes.length,
    ...Object.keys(ORIGINS).map((origin) => count(opcodes, (opcode) => opcode.origin === origin)),
    count(opcodes, (opcode) => opcode.out_of_scope),
  ];
  const evidenceRow = ({ name, opcodes }) => [
    link(["instructions", name], name),
    ...Object.keys(EVIDENCE).map((kind) => count(opcodes, (opcode) => opcode.evidence === kind)),
  ];
  const kinds = ["added", "removed", "renamed", "moved", "operands", "changed", "unknown"];
  const comparisonRow = (one) => [
    link(["differences", comparisonId(one)], comparisonLabel(one)),
    ...kinds.map((kind) => count(one.findings, (finding) => finding.kind === kind)),
  ];
  const verdicts = SECTIONS.find((section) => section.id === "rules")?.groups.slice(1);
  const verdictLink = (group) => link(["rules", group.id], badge([`${group.items.length} ${group.label}`, group.items[0].badge[1]]));
  return [
    el("h1", "Semantics of AMD GPU instructions"),
    el("p", "Derived from AMD's manuals as our errata correct them. We have no GPU. Some float instructions agree with results that others recorded on one, and each page says what stands behind it."),
    data.only.length > 0 && el("p", "Only what matches: ", spaced(data.only.map((text) => el("code", text)))),
    part("Instructions, by origin", [table(["", "opcodes", ...Object.keys(ORIGINS), "out of scope"], data.archs.map(archRow))]),
    part("Instructions, by evidence", [table(["", "the manual alone", "a second source", "a recording"], data.archs.map(evidenceRow))]),
    part("Differences", [data.comparisons.length ? table(["", ...kinds], data.comparisons.map(comparisonRow)) : el("p", "Nothing was compared.")]),
    part("Rules", verdicts ? [el("p", spaced(verdicts.map(verdictLink), " ")), el("pre.wrap", data.totals)] : [el("p", "This report has no rules.")]),
    part("Made with", [el("pre", data.version)]),
  ];
}
