// The report's document, and the ways from one part of it to another.

const data = JSON.parse(document.getElementById("data").textContent);

/** A map from each key to the items that have it. */
function indexed(items, keysOf) {
  const index = new Map();
  for (const item of items) {
    for (const key of keysOf(item)) index.has(key) ? index.get(key).push(item) : index.set(key, [item]);
  }
  return index;
}

const opcodeId = (opcode) => `${opcode.name}.${opcode.format}`;
const opcodePath = (opcode) => ["instructions", opcode.arch, opcodeId(opcode)];
const place = (opcode) => `${opcode.format} ${opcode.opcode}`;
const namesOf = (opcode) => [opcode.name, ...opcode.aliases];

/** Every mnemonic that the assembler takes for an opcode. */
const spellingsOf = (opcode) => namesOf(opcode).flatMap((name) => [name, ...opcode.suffixes.map((suffix) => name + suffix)]);

// Only listed opcodes have a page. The others are here because they are a side of a difference.
const listed = new Set(data.archs.flatMap((arch) => arch.opcodes));
const allArchs = [...data.archs, ...data.unlisted];
const opcodesByName = indexed(listed, namesOf);
const opcodesByPlace = indexed(allArchs.flatMap((arch) => arch.opcodes), (opcode) => [`${opcode.arch} ${place(opcode)}`]);
const layoutOf = (arch, name) => allArchs.find((one) => one.name === arch)?.layouts[name];
const errataOf = (arch) => data.errata.filter((erratum) => erratum.archs.includes(arch));

const comparisonId = (comparison) => `${comparison.a}..${comparison.b}`;
const comparisonLabel = (comparison) => `${comparison.a} → ${comparison.b}`;
const findingId = (finding) => [finding.kind, finding.name ?? "fields", finding.from ?? finding.format].join(".").replace(" ", "-");
const findingPath = (finding) => ["differences", comparisonId(finding.comparison), findingId(finding)];

// A finding gets its comparison, its opcode on each side, and `together`: all findings on that pair of opcodes.
for (const comparison of data.comparisons) {
  const pairOf = (finding) => (finding.name ? finding.places.join() : finding.text);
  const byPair = indexed(comparison.findings, (finding) => [pairOf(finding)]);
  for (const finding of comparison.findings) {
    const sides = [comparison.a, comparison.b].map((arch, side) => opcodesByPlace.get(`${arch} ${finding.places[side]}`)?.[0]);
    Object.assign(finding, { comparison, sides, together: byPair.get(pairOf(finding)) });
  }
}

const findingsByOpcode = indexed(data.comparisons.flatMap((one) => one.findings), (finding) => new Set(finding.sides.filter(Boolean)));

/** A badge if one of these findings says that a meaning has changed or may have. */
function meaningBadge(findings) {
  const has = (kind) => findings.some((finding) => finding.kind === kind);
  return has("changed") ? ["meaning changed", "bad"] : has("unknown") && ["meaning may differ", "doubt"];
}
