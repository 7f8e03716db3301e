//! What the page of every instruction of every architecture states, held against the assemblers.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;
use waveproof::{Arch, Target};
use waveproof_encoding::{codec, parse_hex};
use waveproof_semantics::isa::{Format, Instruction, Trait, Variant};

use super::{WHOLE, data, list, report, text};

static DATA: LazyLock<Value> = LazyLock::new(|| data(&WHOLE));

/// Each architecture's document with each of its opcodes.
fn pages() -> impl Iterator<Item = (&'static Value, &'static Value)> {
    list(&DATA["archs"]).iter().flat_map(|arch| list(&arch["opcodes"]).iter().map(move |opcode| (arch, opcode)))
}

fn page(arch: &str, name: &str, format: &str) -> &'static Value {
    pages().map(|(_, it)| it).find(|it| it["arch"] == arch && it["name"] == name && it["format"] == format).unwrap()
}

fn arch_of(opcode: &Value) -> Arch {
    text(&opcode["arch"]).parse().unwrap()
}

/// A label's field, whether it is stored inverted, and the lowest bit of it that is.
fn read_label(label: &str) -> (&str, bool, u32) {
    let (name, bits) = label.trim_start_matches('!').split_once('[').unwrap_or((label.trim_start_matches('!'), "0"));
    (name, label.starts_with('!'), bits.trim_end_matches(']').rsplit(':').next().unwrap().parse().unwrap())
}

/// The bytes that a reader gets who writes an instruction's values into a diagram.
fn fill_in(layout: &Value, instruction: &Instruction, arch: Arch) -> Vec<u8> {
    let number = |id| u32::from(waveproof_snapshots::isa(arch).opcode(id).number);
    let mut bits = 0u128;
    for run in list(&layout["runs"]) {
        let ([high, low], label) = ([0, 1].map(|index| run[index].as_u64().unwrap()), text(&run[2]));
        let value = u128::from_str_radix(label, 2).unwrap_or_else(|_| {
            let (name, is_inverted, lowest) = read_label(label);
            let value = match name {
                "opcode" | "opcode_x" => number(instruction.opcode()),
                "opcode_y" => number(instruction.second_opcode().unwrap()),
                _ => instruction.fields().find(|(field, _)| field.name() == name).unwrap().1,
            };
            (if is_inverted { !value } else { value } >> lowest).into()
        });
        bits |= (value & ((2 << (high - low)) - 1)) << low;
    }
    bits.to_le_bytes()[..4 * layout["dwords"].as_u64().unwrap() as usize].to_vec()
}

/// An example of an encoding, with the bytes that its diagram gives.
struct Example {
    opcode: &'static Value,
    text: &'static str,
    instruction: Instruction,
    bytes: Vec<u8>,
}

fn examples() -> impl Iterator<Item = Example> {
    pages().flat_map(|(shown, opcode)| {
        let arch = arch_of(opcode);
        assert_eq!(opcode["wave"], Target::from(arch).wave().lanes());
        assert_eq!(opcode["example"], opcode["encoding"][0][1]);
        list(&opcode["encoding"]).iter().map(move |encoding| {
            let (layout, text) = (text(&encoding[0]), text(&encoding[1]));
            let instruction = codec(arch).parse(text).unwrap_or_else(|error| panic!("{arch}: {text}: {error}"));
            assert_eq!(
                layout,
                format!("{} {}", codec(arch).isa().layout_of(&instruction).format, instruction.variant()),
                "{arch}: {text}"
            );
            Example { opcode, text, instruction, bytes: fill_in(&shown["layouts"][layout], &instruction, arch) }
        })
    })
}

#[test]
fn every_opcode_is_there_with_its_layouts_helpers_and_errata() {
    let addresses: BTreeSet<_> = pages().map(|(_, it)| ["arch", "name", "format"].map(|key| text(&it[key]))).collect();
    assert_eq!(
        addresses.len(),
        Arch::ALL.iter().map(|&arch| waveproof::catalog::coverage(arch).opcodes).sum::<usize>()
    );
    for (shown, opcode) in pages() {
        let is_explained = |name: &Value| {
            list(&DATA["errata"]).iter().any(|one| one["name"] == *name && list(&one["archs"]).contains(&shown["name"]))
        };
        assert!(!list(&opcode["encoding"]).is_empty(), "{opcode}");
        assert!(list(&opcode["helpers"]).iter().all(|name| DATA["helpers"].get(text(name)).is_some()), "{opcode}");
        assert!(list(&opcode["errata"]).iter().chain(list(&opcode["general"])).all(is_explained), "{opcode}");
    }
}

#[test]
fn every_example_assembles_to_the_bytes_of_its_diagram() {
    for Example { opcode, text, instruction, bytes } in examples() {
        let (codec, mut assembled) = (codec(arch_of(opcode)), Vec::new());
        codec.encode(&instruction, &mut assembled).unwrap();
        assert_eq!(bytes, assembled, "{text}");
        let decoded = codec.decode_well_formed(&bytes, 0).unwrap();
        let first = codec.isa().opcode(decoded.opcode());
        let own =
            decoded.second_opcode().filter(|_| !first.has(Trait::OnlyX)).map_or(first, |it| codec.isa().opcode(it));
        assert!(opcode["name"] == own.name && opcode["opcode"] == own.number, "{text}");
    }
}

/// LLVM's bytes for each line, or its complaint.
fn assemble_with_llvm(arch: Arch, chip: &str, lines: &[&str]) -> Vec<Result<Vec<u8>, String>> {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("all.s"), lines.join("\n") + "\n").unwrap();
    let mut command = Command::new("llvm-mc-22");
    command.current_dir(&folder).args(["-triple=amdgcn-amd-amdhsa", "-show-encoding", "all.s"]);
    command
        .arg(format!("-mcpu={chip}"))
        .args(arch.has(waveproof_semantics::Feature::HalfRegisters).then_some("-mattr=+real-true16"));
    let output = command.output().unwrap();
    let [printed, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let errors = Vec::from_iter(errors.lines().filter(|line| line.contains(": error: ")));
    let mut encodings = printed.lines().filter_map(|line| line.split_once("encoding:"));
    let answer = |number: usize| {
        let (place, mut bytes) = (format!("all.s:{number}:"), Vec::new());
        if let Some(error) = errors.iter().find(|line| line.starts_with(&place)) {
            return Err(error.to_string());
        }
        parse_hex(encodings.next().unwrap().1, &mut bytes).unwrap();
        Ok(bytes)
    };
    (1..=lines.len()).map(answer).collect()
}

#[needs::executable("llvm-mc-22")]
#[test]
fn llvm_assembles_the_examples_to_the_bytes_of_their_diagrams() {
    let (all, mut wrong) = (Vec::from_iter(examples()), Vec::new());
    for own in all.chunk_by(|a, b| a.opcode["arch"] == b.opcode["arch"]) {
        let (arch, lines) = (arch_of(own[0].opcode), Vec::from_iter(own.iter().map(|example| example.text)));
        let mut answers = assemble_with_llvm(arch, arch.chips()[0], &lines);
        // An architecture has the instructions of all its chips.
        for chip in &arch.chips()[1..] {
            let is_lacking = |error: &String| error.ends_with("instruction not supported on this GPU");
            let lacking = Vec::from_iter((0..lines.len()).filter(|&it| answers[it].as_ref().is_err_and(is_lacking)));
            let again = assemble_with_llvm(arch, chip, &Vec::from_iter(lacking.iter().map(|&it| lines[it])));
            lacking.into_iter().zip(again).for_each(|(line, answer)| answers[line] = answer);
        }
        for (example, answer) in own.iter().zip(answers) {
            let agrees = match (example.text.split(' ').next().unwrap(), &answer) {
                // The manuals give these a number in VOP3, and LLVM does not.
                ("v_readfirstlane_b32_e64" | "v_swap_b32_e64" | "v_accvgpr_mov_b32_e64", Err(error)) => {
                    error.ends_with("e64 variant of this instruction is not supported")
                }
                // These two are among the differences from LLVM that the manual lists.
                ("image_gather4h_pck" | "image_gather8h_pck", Err(error)) => error.ends_with("invalid instruction"),
                ("v_dual_dot2acc_f32_bf16", Err(error)) if arch == Arch::Cdna5 => {
                    error.ends_with("src1 operands must use different VGPR banks")
                }
                // It has no source, and the assemblers differ in what they leave in a source's place.
                ("v_nop_sdwa", Ok(bytes)) => bytes[..4] == example.bytes[..4],
                _ => answer.as_ref() == Ok(&example.bytes),
            };
            if !agrees {
                wrong.push(format!("{arch}: {}: {:02x?} {answer:02x?}", example.text, example.bytes));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_encoding_that_can_be_written_is_drawn() {
    let drawn =
        |opcode: &'static Value| list(&opcode["encoding"]).iter().map(|it| text(&it[0]).split_once(' ').unwrap().1);
    for (_, opcode) in pages() {
        let isa = waveproof_snapshots::isa(arch_of(opcode));
        let id = isa
            .numbered(Format::from_name(text(&opcode["format"])).unwrap(), opcode["opcode"].as_u64().unwrap() as u32);
        let listed = isa.opcode(id.unwrap());
        for &variant in listed.variants.iter().filter(|&&variant| variant != Variant::LongNsa) {
            // An address of one register cannot be scattered, and that of a ray needs the longer form if there is one.
            let is_long = listed.has(Trait::Ray) && listed.variants.contains(&Variant::LongNsa);
            let can_be = variant != Variant::Nsa || !listed.has(Trait::NoCoordinates) && !is_long;
            assert_eq!(drawn(opcode).any(|name| name == variant.name()), can_be, "{variant} of {}", opcode["example"]);
        }
    }
    // The longer form is for more than five addresses, which gradients need.
    for (name, is_long) in [("image_sample_d", true), ("image_load", false)] {
        assert_eq!(drawn(page("rdna2", name, "mimg")).any(|name| name == "long_nsa"), is_long);
    }
    // On CDNA, VCC takes the only place on the constant bus, which a literal would need.
    for (arch, has_literal) in [("rdna3", true), ("cdna3", false)] {
        assert_eq!(drawn(page(arch, "v_cndmask_b32", "vop2")).any(|name| name == "literal"), has_literal);
    }
}

#[test]
fn a_modifier_is_listed_only_if_an_encoding_has_it() {
    let names = |opcode: &'static Value| opcode["modifiers"].as_object().unwrap().keys().map(String::as_str);
    for (shown, opcode) in pages() {
        let runs = list(&opcode["encoding"]).iter().flat_map(|it| list(&shown["layouts"][text(&it[0])]["runs"]));
        let fields = BTreeSet::from_iter(runs.map(|run| read_label(text(&run[2])).0));
        assert!(names(opcode).all(|name| fields.contains(name)), "{opcode}");
    }
    for (arch, name, format, wanted) in [
        ("rdna3", "v_fmamk_f32", "vop2", ""),
        ("rdna3", "v_add_f32", "vop2", "neg abs"),
        ("rdna4", "v_add_f64", "vop2", ""),
        ("rdna4", "v_add_f64", "vop3", "neg abs clamp omod"),
        // It has DPP, but not SDWA.
        ("cdna3", "v_mac_f16", "vop2", "neg abs"),
    ] {
        assert_eq!(Vec::from_iter(names(page(arch, name, format))).join(" "), wanted, "{name}");
    }
}

#[test]
fn a_modifier_has_the_spelling_of_its_architecture() {
    assert_eq!(page("cdna3", "global_load_dword", "global")["written"], json!({"glc": "sc0", "slc": "nt"}));
    assert_eq!(page("cdna3", "buffer_wbl2", "mubuf")["written"], json!({"glc": "sc0"}));
    // `acc` changes the only operand, and adds no word.
    assert_eq!(page("cdna3", "ds_consume", "ds")["written"].get("acc"), None);
    assert_eq!(page("cdna3", "s_load_dword", "smem")["written"], json!({}));
    assert_eq!(page("rdna3", "global_load_b32", "global")["written"], json!({}));
    assert_eq!(page("rdna3", "v_pk_add_f16", "vop3p")["written"], json!({"neg": "neg_lo:[1,0]"}));
}

#[test]
fn every_erratum_speaks_for_itself_and_has_instructions() {
    for erratum in list(&DATA["errata"]) {
        for words in [text(&erratum["wrong"]), text(&erratum["evidence"])] {
            assert!(!["As for", "As above", "The same.", "Likewise"].iter().any(|it| words.contains(it)), "{erratum}");
        }
        for arch in list(&erratum["archs"]) {
            let has =
                |opcode: &Value| ["errata", "general"].iter().any(|key| list(&opcode[key]).contains(&erratum["name"]));
            assert!(pages().any(|(shown, opcode)| shown["name"] == *arch && has(opcode)), "{arch}: {erratum}");
        }
    }
}

#[test]
fn a_dual_issue_example_is_for_wave32_in_any_report() {
    let data = data(&report(&["--arch=rdna3", "--wave=64", "--only=cndmask_b32", "--no-diffs"]));
    let waves = Value::from_iter(list(&data["archs"][0]["opcodes"]).iter().map(|it| json!([it["format"], it["wave"]])));
    assert_eq!(waves, json!([["vop2", 64], ["vop3", 64], ["vopd", 32]]));
}
