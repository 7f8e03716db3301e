//! Our rules give each operand as many registers as an independent extraction of AMD's XML does.

use serde_json::Value;
use waveproof_semantics::Arch;
use waveproof_semantics::isa::{Class, Field, Opcode, Operand};

fn operand<'a>(opcode: &'a Opcode, name: &str) -> Option<&'a Operand> {
    let field = match name {
        "vdst" => Field::Dst,
        "sdst" if opcode.operand(Field::Sdst).is_none() => Field::Dst,
        "ssrc0" => Field::Src0,
        "ssrc1" | "vsrc1" => Field::Src1,
        "sdata" | "vdata" | "data" | "vsrc" => Field::Data0,
        "rsrc" => Field::Srsrc,
        "samp" => Field::Ssamp,
        "vaddr" => Field::Addr,
        _ => Field::from_name(name)?,
    };
    opcode.operand(field)
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn operand_widths_agree_with_the_cross_check() {
    for arch in [Arch::Rdna35, Arch::Rdna4, Arch::Cdna4] {
        let bytes = needs::bytes(&format!("cross-check/{arch}.jsonl"));
        let isa = waveproof_snapshots::isa(arch);
        let (mut compared, mut different) = (0, Vec::new());
        for row in serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().map(Result::unwrap) {
            let name = row["name"].as_str().unwrap().to_ascii_lowercase();
            let Some(opcode) = isa.named(&name).map(|id| isa.opcode(id)).find(|opcode| row["opcode"] == opcode.number)
            else {
                continue;
            };
            for (key, theirs) in row["operands"].as_object().into_iter().flatten() {
                let Some(ours) = operand(opcode, key) else { continue };
                // Other fields decide the width of these, and the XML gives the largest.
                if matches!(
                    ours.class,
                    Class::BufferAddress | Class::ImageAddress | Class::ImageData | Class::GatherData
                ) {
                    continue;
                }
                compared += 1;
                let dwords = theirs["bits"].as_u64().unwrap().div_ceil(32);
                if ![ours.bits, ours.wave32_bits].iter().any(|bits| u64::from(bits.div_ceil(32)) == dwords) {
                    different.push(format!("{name} {key}"));
                }
            }
        }
        assert!(compared > 3_000, "{arch}: only {compared} operands were compared");
        // See `docs/disagreements.md`.
        different.retain(|found| {
            !(arch == Arch::Rdna35 && found.starts_with("global_atomic_cmpswap") && found.ends_with("vdst"))
        });
        assert_eq!(different, Vec::<String>::new(), "{arch}");
    }
}
