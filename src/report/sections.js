// What each section lists and shows. A section has groups, one of which is chosen, and a group has items:
// { id, label, note, badge, heading, page, words, names }. A search sees `words` besides the label, the note and the
// badge, and `names` gives the mnemonics that stand for the item.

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
  // These let `dpp` and `sdwa` be searched for, and `_dpp` find what the assembler calls `_e64_dpp`.
  const extensions = (opcode) => opcode.variants.flatMap((variant) => namesOf(opcode).map((name) => `${name}_${variant.replace(/\d+$/, "")}`));
  const item = (opcode) => ({
    id: opcodeId(opcode),
    label: opcode.name,
    note: opcode.format,
    badge: instructionBadge(opcode),
    words: [...opcode.aliases, ORIGINS[opcode.origin]?.[0], opcode.evidence, ...(opcode.errata ?? []), ...extensions(opcode)],
    names: () => spellingsOf(opcode),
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
    badge: !["changed", "unknown"].includes(finding.kind) && meaningBadge(finding.together),
    words: [finding.heading, finding.kind],
    names: () => [finding.name, finding.new_name, ...finding.sides.filter(Boolean).flatMap(spellingsOf)],
    page: () => findingPage(finding),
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

/** Each kind of correction to a manual's tables, in words. */
const CORRECTIONS = {
  move: (table, field, old, now) => `${field} of ${table} is at ${now}, not at ${old}.`,
  field: (table, field, bits) => `${table} also has the field ${field}, at ${bits}.`,
  nofield: (table, field, bits) => `The row for ${field} at ${bits} is dropped from ${table}.`,
  encoding: (table, old, now) => `The fixed bits of ${table} are ${now}, not ${old}.`,
  row: (table, number, name) => `${name} is opcode ${number} of ${table}, though the table lacks it.`,
  unlisted: (table, number, name) => `${name} is opcode ${number} of ${table}, though it has no entry.`,
  renumber: (table, name, old, now) => `${name} is opcode ${now} of ${table}, not ${old}.`,
  twins: (table, short, base, choice, pattern) =>
    `${table} also has the opcodes of ${short} from ${base} on${pattern === ".*" ? "" : `, ${choice} those that match ${pattern}`}.`,
  rebase: (table, short, old, now) => `In ${table}, the twins of ${short} start at ${now}, not at ${old}.`,
  drop: (name) => `${name} does not exist.`,
};

function errataGroup(arch) {
  const item = (erratum) => {
    const subjects = arch.opcodes.filter((opcode) => opcode.errata?.includes(erratum.name) || opcode.general?.includes(erratum.name));
    const isGeneral = subjects.some((opcode) => opcode.general.includes(erratum.name));
    const links = () => subjects.map((one) => el("li", link(opcodePath(one), one.name), " ", el("span.faint", one.format)));
    return {
      id: erratum.name,
      label: erratum.name,
      words: [erratum.wrong, erratum.evidence, ...subjects.map((one) => one.name)],
      page: () => [
        el("h1", el("code", erratum.name)),
        el("p.faint", "On ", erratum.archs.join(", ")),
        erratumText(erratum),
        part(`Instructions of ${arch.name}`, [
          isGeneral && el("p", "It corrects a general rule, and may bear on any of these."),
          subjects.length > 0 ? el("ul.columns", links()) : el("p", "None that it concerns is in this report."),
        ]),
      ],
    };
  };
  const change = ([kind, ...words]) => el("div", CORRECTIONS[kind](...words));
  const correction = (one) => el("div.card", one.changes.map((line) => change(line.split(/\s+/))), el("p.faint", "Evidence: ", prose(one.evidence)));
  const tables = {
    id: "tables",
    label: "field and opcode tables",
    words: arch.corrections.flatMap((one) => [one.evidence, ...one.changes]),
    page: () => [el("h1", `Corrections to the tables of ${arch.name}`), arch.corrections.map(correction)],
  };
  return { id: arch.name, label: arch.name, items: [tables, ...errataOf(arch.name).map(item)] };
}

const SECTIONS = [
  { id: "instructions", label: "Instructions", groupedBy: "arch", groups: data.archs.map(instructionGroup) },
  { id: "differences", label: "Differences", groupedBy: "comparison", groups: data.comparisons.map(differenceGroup) },
  { id: "rules", label: "Rules", groupedBy: "verdict", groups: ruleGroups() },
  { id: "errata", label: "Errata", groupedBy: "arch", groups: data.archs.map(errataGroup) },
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
  const errataRow = ({ name, opcodes }) => [link(["errata", name], name), errataOf(name).length, count(opcodes, hasErratum)];
  const origins = Object.values(ORIGINS);
  const kinds = ["added", "removed", "renamed", "moved", "operands", "changed", "restated", "unknown"].filter(
    // Only two editions of one architecture can have it.
    (kind) => kind !== "restated" || data.comparisons.some((one) => one.findings.some((finding) => finding.kind === kind)),
  );
  const comparisonRow = (one) => [
    link(["differences", comparisonId(one)], comparisonLabel(one)),
    ...kinds.map((kind) => count(one.findings, (finding) => finding.kind === kind)),
  ];
  const differences = () => [
    table(["", ...kinds], data.comparisons.map(comparisonRow)),
    el("p.faint", "An opcode counts in each column that applies, so a renamed one may also have a changed meaning."),
  ];
  const verdicts = SECTIONS.find((section) => section.id === "rules")?.groups.slice(1);
  const verdictLink = (group) => link(["rules", group.id], badge([`${group.items.length} ${group.label}`, group.items[0].badge[1]]));
  return [
    el("h1", "Semantics of AMD GPU instructions"),
    el("p", "Derived from AMD's manuals as our errata correct them. We have no GPU. Some float instructions agree with results that others recorded on one, and each page says what stands behind it."),
    data.only.length > 0 && el("p", "Only what matches: ", spaced(data.only.map((text) => el("code", text)))),
    part("Instructions, by origin", [
      table(["", "opcodes", ...origins.map(([name]) => name), "out of scope"], data.archs.map(archRow)),
      facts(origins),
    ]),
    part("Instructions, by evidence", [table(["", "the manual alone", "a second source", "a recording"], data.archs.map(evidenceRow))]),
    part("Errata", [table(["", "errata", "instructions with an erratum of their own"], data.archs.map(errataRow))]),
    part("Differences", data.comparisons.length ? differences() : [el("p", "Nothing was compared.")]),
    part("Rules", verdicts ? [el("p", spaced(verdicts.map(verdictLink), " ")), el("pre.wrap", data.totals)] : [el("p", "This report has no rules.")]),
    part("Made with", [el("pre", data.version)]),
  ];
}
