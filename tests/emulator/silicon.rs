//! Results that the authors of AMD's simulator rocjitsu recorded on GPUs, and the list of evidence that follows from them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use waveproof::assembly::assemble;
use waveproof::catalog::Evidence;
use waveproof::emulator::{Executor, Reg, Snippet};
use waveproof::{Arch, Target, WaveSize};
use waveproof_semantics::ir::{FloatFormat, Graph, Op};
use waveproof_semantics::isa::Instruction;
use waveproof_semantics::lift::State;
use waveproof_smt::{Answer, Limits};
use waveproof_spec_extract::meanings::Sources;

fn records(file: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(needs::data(file)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn hex(value: &Value) -> u64 {
    u64::from_str_radix(value.as_str().unwrap().trim_start_matches("0x"), 16).unwrap()
}

/// A value in a lane, given as one for all lanes or as a list.
fn in_lane(value: &Value, lane: u32) -> u64 {
    hex(value.get(lane as usize).unwrap_or(value))
}

fn target(record: &Value) -> Target {
    let arch = record.get("chip").unwrap_or(&record["mcpu"]).as_str().unwrap().parse().unwrap();
    Target::new(arch, if record["wave"] == 32 { WaveSize::W32 } else { WaveSize::W64 }).unwrap()
}

fn code(record: &Value) -> Vec<u8> {
    let Some(digits) = record["code"].as_str() else {
        return assemble(target(record), record["asm"].as_str().unwrap()).unwrap();
    };
    let mut bytes = Vec::new();
    for pair in digits.replace(' ', "").as_bytes().chunks(2) {
        bytes.push(u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap());
    }
    bytes
}

fn instructions(record: &Value) -> Vec<Instruction> {
    waveproof_encoding::codec(target(record)).instructions(&code(record)).filter_map(|(_, one)| one.ok()).collect()
}

fn register(record: &Value, name: &str) -> Reg {
    Reg::named(name, target(record)).unwrap()[0]
}

/// Each register that a row checks, with a lane, the recorded bits, and the bits that count.
fn expectations(row: &Value) -> Vec<(Reg, u32, u64, u64)> {
    let mut all = Vec::new();
    for (name, want) in row["want"].as_object().unwrap() {
        let (reg, lane) = name.trim_end_matches(']').split_once('[').unwrap_or((name, "0"));
        let (first, mask) = (lane.parse::<u32>().unwrap(), row["mask"].get(name).map_or(u32::MAX.into(), hex));
        let lanes = first..want.as_array().map_or(first + 1, |lanes| lanes.len() as u32);
        all.extend(lanes.map(|lane| (register(row, reg), lane, in_lane(want, lane) & mask, mask)));
    }
    all
}

fn agrees(row: &Value, executor: Executor) -> bool {
    let mut snippet = Snippet::new(target(row), &code(row));
    snippet.executor = executor;
    snippet.wave.set(Reg::Mode, hex(&row["mode"]));
    for (name, value) in row["set"].as_object().unwrap() {
        snippet.wave.set_lanes(register(row, name), |lane| in_lane(value, lane));
    }
    snippet.run().unwrap_or_else(|fault| panic!("{}: {fault}", row["id"]));
    expectations(row).into_iter().all(|(reg, lane, want, mask)| snippet.wave.get(reg, lane) & mask == want)
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn every_exact_recording_is_met_by_both_executors() {
    let mut rows = records("silicon/captures.jsonl");
    rows.retain(|row| row["class"] != "approximate");
    assert!(rows.len() >= 800);
    let is_met = |row: &Value| agrees(row, Executor::Fast) && agrees(row, Executor::Reference);
    let known = include_str!("../../docs/disagreements.md");
    rows.retain(|row| is_met(row) == known.contains(&format!("`{}`", row["id"].as_str().unwrap())));
    assert!(rows.is_empty(), "{:?}", rows.iter().map(|row| &row["id"]).collect::<Vec<_>>());
}

/// Whether the solver's axioms allow a row's result. The inputs are constants, for which they are the tightest.
fn is_admitted(row: &Value) -> bool {
    let (mut g, mut state) = (Graph::new(target(row).wave()), State::default());
    state.set(Reg::Mode, g.int(32, hex(&row["mode"]).into()));
    state.set(Reg::EXEC_LO, g.int(32, u32::MAX.into()));
    for (name, value) in row["set"].as_object().unwrap() {
        state.set(register(row, name), g.int(32, hex(value).into()));
    }
    for instruction in instructions(row) {
        waveproof_snapshots::semantics(target(row).arch()).lift(&mut g, &mut state, &instruction).unwrap();
    }
    let mut recorded = Vec::new();
    for (reg, _, want, mask) in expectations(row) {
        let result = state.get(&mut g, reg);
        let checked = g.with(Op::And, result, mask.into());
        recorded.push(g.with(Op::Eq, checked, want.into()));
    }
    matches!(waveproof_smt::check(&g, &recorded, Limits::default()), Answer::Sat(_))
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn approximate_recordings_are_within_the_axioms_and_exact_in_special_cases() {
    let mut rows = records("silicon/captures.jsonl");
    rows.retain(|row| row["class"] == "approximate");
    assert!(rows.len() >= 80);
    for row in rows.iter().filter(|row| !agrees(row, Executor::Fast)) {
        assert!(is_admitted(row), "{}", row["id"]);
        let name = &waveproof_snapshots::isa(target(row).arch()).opcode(instructions(row)[0].opcode()).name;
        let format = if name.ends_with("f16") { FloatFormat::F16 } else { FloatFormat::F32 };
        for value in [&row["set"]["v0"], &row["want"]["v6"]] {
            let magnitude = hex(value) & (format.sign_bit() - 1);
            assert!(magnitude != 0 && magnitude < format.infinity(), "{} is a special case", row["id"]);
        }
    }
}

#[test]
fn the_axioms_do_not_admit_every_value() {
    let third = |want: &str| {
        serde_json::json!({
            "chip": "gfx1100", "wave": 32, "mode": "0x3f0", "asm": "v_rcp_f32 v6, v0",
            "set": {"v0": "0x40400000"}, "want": {"v6": want},
        })
    };
    assert!(is_admitted(&third("0x3eaaaaaa")) && !is_admitted(&third("0x3eaaaaa8")));
}

/// With WAVEPROOF_UPDATE set, this writes the list again.
#[needs::env(WAVEPROOF_DATA)]
#[test]
fn the_list_of_evidence_is_what_the_data_gives() {
    let (mut rows, programs) = (records("silicon/captures.jsonl"), records("vectors/isa-vectors.jsonl"));
    let mut found: BTreeMap<(Arch, &str), Evidence> = BTreeMap::new();
    let mut errata = Sources::builtin().unwrap().errata();
    errata.retain(|erratum| ["LLVM", "Mesa", "tinygrad", "ecording"].iter().any(|by| erratum.evidence.contains(by)));
    for &arch in Arch::ALL {
        let semantics = waveproof_snapshots::semantics(arch);
        for (id, opcode) in semantics.isa().opcodes() {
            let own = semantics.definition(id).map_or(&[][..], |definition| &definition.errata);
            if errata.iter().any(|erratum| own.contains(&erratum.name)) {
                found.insert((arch, &opcode.name), Evidence::SecondSource);
            }
        }
    }
    rows.retain(|row| row["weak"] != true);
    let known = include_str!("../../docs/disagreements.md");
    let is_met = |program: &&Value| !known.contains(program["id"].as_str().unwrap().split_once('/').unwrap().1);
    let tested = programs.iter().filter(is_met).map(|program| (program, Evidence::SecondSource));
    for (record, kind) in tested.chain(rows.iter().map(|row| (row, Evidence::Recording))) {
        let (arch, isa) = (target(record).arch(), waveproof_snapshots::isa(target(record).arch()));
        for id in instructions(record).iter().flat_map(|one| [Some(one.opcode()), one.second_opcode()]).flatten() {
            found.insert((arch, &isa.opcode(id).name), kind);
        }
    }
    let mut groups: BTreeMap<(Arch, Evidence), BTreeSet<&str>> = BTreeMap::new();
    found.into_iter().for_each(|((arch, name), kind)| _ = groups.entry((arch, kind)).or_default().insert(name));
    let mut text =
        String::from("# Made by tests/emulator/silicon.rs. An instruction that is not here has only the manual.\n");
    for ((arch, kind), names) in groups {
        for line in Vec::from_iter(names).chunks(4) {
            text += &format!("{arch} {} {}\n", kind.name(), line.join(" "));
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/catalog/evidence.txt");
    if std::env::var_os("WAVEPROOF_UPDATE").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap().replace('\r', "") == text, "set WAVEPROOF_UPDATE to renew {path}");
}
