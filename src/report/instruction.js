// The page of an instruction, and the parts of it that other pages show too.

// Each origin's name in the pages, and what it means. "Erratum" is kept for any instruction that has one, since an
// erratum need not replace the pseudocode.
const ORIGINS = {
  manual: ["manual", "The manual's pseudocode"],
  restored: ["restored", "The manual's pseudocode for a twin or a sibling architecture"],
  borrowed: ["borrowed", "A later manual's pseudocode, since its own has no types or is wrong"],
  erratum: ["replaced", "Our replacement for pseudocode that is wrong"],
  ours: ["ours", "Our own definition, for lack of pseudocode in the manual"],
};

const EVIDENCE = {
  manual: "The manual alone",
  second_source: "A second source: tinygrad's tests, a compiler, or a recording on another chip",
  recording: "Results that the authors of AMD's simulator rocjitsu recorded on a GPU of this architecture",
};

const hasErratum = (opcode) => opcode.errata?.length > 0;

function instructionBadge(opcode) {
  if (opcode.out_of_scope) return ["out of scope", "plain"];
  if (hasErratum(opcode)) return ["erratum", "doubt"];
  return opcode.origin !== "manual" && [ORIGINS[opcode.origin][0], "note"];
}

/** A snapshot's type, such as `f32*4/8` or `i16~f16`, in words. */
function typeText(type) {
  const [, element, count, count32, constants] = type.match(/^(\w+)(?:\*(\d+))?(?:\/(\d+))?(?:~(\w+))?$/);
  return [
    element === "wide" ? `${count ?? 1} dwords` : [count && `${count} × `, el("code", element)],
    count32 && el("span.faint", ` (${count32} in wave32)`),
    constants && el("span.faint", " (constants are written as ", el("code", constants), ")"),
  ];
}

function operandTable(opcode) {
  const row = (operand) => {
    const words = operand.split(" ");
    const [field, kind, type] = words.slice(-3);
    const implicit = opcode.implicit.includes(field) && el("span.faint", " (implicit)");
    return [[el("code", field), implicit], words.length > 3 ? words[0] : "in", el("code", kind), typeText(type)];
  };
  return opcode.operands.length ? table(["Field", "Access", "Class", "Type"], opcode.operands.map(row)) : el("p", "None.");
}

/** Each modifier with its spelling, the operands that it is for and, unless all have room for it, the encodings that do. */
function modifierList(opcode) {
  const modifier = ([field, mask]) => {
    const having = opcode.encoding.filter(([name]) => hasField(layoutOf(opcode.arch, name), field));
    const isByOperand = /^(neg|abs|op_sel)/.test(field) && !opcode.traits.some((one) => /^(byte_sel|index_key|swap_controls|truth_table)$/.test(one));
    const limits = [
      isByOperand && ["src0", "src1", "src2", "dst"].filter((_, bit) => (mask >> bit) & 1 && (bit < 3 || field === "op_sel")).join(", "),
      !isByOperand && mask !== 0xffffffff && `mask ${hex(mask)}`,
      having.length < opcode.encoding.length && `only with ${having.map(([name]) => name.split(" ")[1]).join(" or ")}`,
    ].filter(Boolean);
    if (opcode.written[field]) limits.unshift(["written as in ", el("code", opcode.written[field])]);
    return [el("code", field), limits.length > 0 && el("span.faint", " (", spaced(limits, "; "), ")")];
  };
  return spaced(Object.entries(opcode.modifiers).map(modifier));
}

function encodings(opcode) {
  const layouts = opcode.encoding.map(([name]) => layoutOf(opcode.arch, name));
  const encoding = ([name, example], index) => {
    const presets = Object.entries(opcode.presets).filter(([field]) => hasField(layouts[index], field));
    const preset = ([field, value]) => el("code", `${field} = ${hex(value)}`);
    return folded(
      `${name}, ${4 * layouts[index].dwords} bytes`,
      index === 0,
      diagram(layouts[index], opcode.opcode),
      presets.length > 0 && el("p", "Unless the text says otherwise, an assembler sets ", spaced(presets.map(preset)), "."),
      index > 0 && el("p", "Example: ", el("code", example)),
    );
  };
  const halves = opcode.traits.includes("only_y") ? "`opcode_y`" : "`opcode_x` or `opcode_y`";
  return [
    opcode.encoding.map(encoding),
    hasField(layouts[0], "opcode_y") && el("p", prose(`Its number, ${opcode.opcode}, goes in ${halves}. Dual issue needs wave32.`)),
    diagramKey(layouts),
  ];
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

const erratumText = (erratum) => [el("p", prose(erratum.wrong)), el("p.faint", "Evidence: ", prose(erratum.evidence))];

function errataCards(opcode) {
  const own = errataOf(opcode.arch).filter((erratum) => opcode.errata?.includes(erratum.name));
  return own.map((erratum) => el("div.card", link(["errata", opcode.arch, erratum.name], erratum.name), erratumText(erratum)));
}

/** Links to the opcodes that share a name with this one, which need not share its meaning. */
function namesakes(opcode) {
  const others = [...new Set(namesOf(opcode).flatMap((name) => opcodesByName.get(name)))].filter((one) => one !== opcode);
  const order = (one) => data.archs.findIndex((arch) => arch.name === one.arch);
  const entry = (one) => {
    // Only like formats are compared, but what is found holds for the twins too.
    const isOwn = (side) => side?.arch === opcode.arch && side.name === opcode.name;
    const warning = one.arch !== opcode.arch && meaningBadge((findingsByOpcode.get(one) ?? []).filter((finding) => finding.sides.some(isOwn)));
    const name = one.name !== opcode.name && [" as ", el("code", one.name)];
    return [link(opcodePath(one), `${one.arch} ${one.format}`, name), warning && [" ", badge(warning)]];
  };
  const caveat = others.some((one) => one.arch !== opcode.arch) && el("div.faint", "A name may mean something else on another architecture.");
  return others.length > 0 && [spaced(others.sort((a, b) => order(a) - order(b)).map(entry)), caveat];
}

function instructionPage(opcode) {
  const general = (opcode.general ?? []).map((name) => link(["errata", opcode.arch, name], name));
  const difference = (finding) => el("p", comparisonLabel(finding.comparison), ": ", link(findingPath(finding), finding.heading));
  return [
    el("h1", el("code", opcode.name)),
    el("p.faint", `${opcode.arch}, ${opcode.format} opcode ${opcode.opcode}`),
    facts([
      ["Example", [el("code", opcode.example), el("span.faint", ` (wave${opcode.wave})`)]],
      ["Aliases", opcode.aliases.join(", ")],
      ["Origin", ORIGINS[opcode.origin]?.[1]],
      ["Evidence", EVIDENCE[opcode.evidence]],
      ["In the manual", opcode.source || "It has no entry of its own."],
      ["Modifiers", modifierList(opcode)],
      ["Properties", [...opcode.traits, ...(opcode.flags ?? [])].join(", ")],
      ["Also in", namesakes(opcode)],
    ]),
    part("Encoding", encodings(opcode)),
    part("Operands", [operandTable(opcode)]),
    part("Errata", errataCards(opcode)),
    part("IR", [
      meaning(opcode),
      general.length > 0 && el("p", "Corrections to general rules that may bear on it: ", spaced(general), "."),
    ]),
    part("Between generations", (findingsByOpcode.get(opcode) ?? []).map(difference)),
  ];
}
