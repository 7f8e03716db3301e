//! Short programs recorded from tinygrad, on the values that their tests assert.

use serde_json::Value;
use waveproof_concrete_exec::Wave;
use waveproof_concrete_exec::reference::{Interpreter, SparseMemory};
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{FloatFormat, HwReg, Reg, Space};
use waveproof_semantics::{Arch, Mode, Target};

const KERNARG: u64 = 0x7000_0000_1000;
const OUT: u64 = 0x7000_0010_0000;
/// How far a value that was not asserted exactly may be off, relative to itself, as an f32 or as each of two f16.
const TOLERANCE: [(FloatFormat, f64); 2] = [(FloatFormat::F32, 1e-6), (FloatFormat::F16, 1e-3)];

fn hex(value: &Value) -> Option<u64> {
    u64::from_str_radix(value.as_str()?.trim_start_matches("0x"), 16).ok()
}

fn first_wave(record: &Value, target: Target, first: u32, lanes: u32) -> Wave {
    let mut wave = Wave::new(target);
    let bare = record["harness"] == "bare";
    wave.set_exec(u64::MAX >> (64 - lanes));
    wave.set(Reg::Mode, "denorm32=flush".parse::<Mode>().unwrap().register(target.arch()).into());
    wave.set(Reg::Hw(HwReg::SharedAperture), 0x1_0000);
    wave.set(Reg::Hw(HwReg::PrivateAperture), 0x2_0000);
    for (pointer, index) in [(80, 255), (0, 0)].into_iter().take(if bare { 2 } else { 1 }) {
        wave.set(Reg::Sgpr(pointer), KERNARG);
        wave.set(Reg::Sgpr(pointer + 1), KERNARG >> 32);
        wave.set_lanes(Reg::Vgpr(index), |lane| if lane < lanes { (first + lane).into() } else { 0 });
    }
    wave
}

fn run(record: &Value) -> Result<Vec<Wave>, String> {
    let target = Target::from(record["mcpu"].as_str().unwrap().parse::<Arch>().unwrap());
    let (size, lanes) = (target.wave().lanes(), record["lanes"].as_u64().unwrap() as u32);
    let semantics = waveproof_snapshots::semantics(target.arch());
    let text = record["code"].as_str().unwrap();
    let code: Vec<u32> =
        (0..text.len()).step_by(8).map(|at| u32::from_str_radix(&text[at..at + 8], 16).unwrap().swap_bytes()).collect();
    let mut waves: Vec<Wave> = (0..lanes)
        .step_by(size as usize)
        .map(|first| first_wave(record, target, first, size.min(lanes - first)))
        .collect();
    let (mut interpreter, mut memory) = (Interpreter::new(semantics), SparseMemory::default());
    memory.bytes.extend((KERNARG..).zip(OUT.to_le_bytes()).map(|(at, byte)| ((Space::Global, 0, at), byte)));
    let position = |wave: &Wave| wave.get(Reg::Pc, 0) as usize / 4;
    // Each wave runs to its next barrier in turn.
    while waves.iter().any(|wave| position(wave) < code.len()) {
        for wave in &mut waves {
            while position(wave) < code.len() {
                let words = std::array::from_fn(|index| code.get(position(wave) + index).copied().unwrap_or(0));
                let instruction = semantics.isa().decode_words(&words).ok_or("an instruction does not decode")?;
                match interpreter.step(wave, &instruction, &mut memory).map_err(|error| error.to_string())? {
                    Some(Control::End) => wave.set(Reg::Pc, code.len() as u64 * 4),
                    Some(Control::Barrier) => break,
                    _ => {}
                }
            }
        }
    }
    Ok(waves)
}

fn register(waves: &[Wave], name: &str) -> u64 {
    let size = waves[0].target().wave().lanes();
    match name.trim_end_matches(']').split_once('[') {
        Some((vgpr, item)) => {
            let item: u32 = item.parse().unwrap();
            waves[(item / size) as usize].get(Reg::Vgpr(vgpr[1..].parse().unwrap()), item % size)
        }
        None if name == "vcc" => waves[0].get(Reg::VCC_LO, 0),
        None if name == "exec" => waves[0].get(Reg::EXEC_LO, 0),
        None if name == "scc" => waves[0].get(Reg::Scc, 0),
        None => waves[0].get(Reg::Sgpr(name[1..].parse().unwrap()), 0),
    }
}

fn close(got: u64, expected: u64) -> bool {
    TOLERANCE.iter().any(|&(format, tolerance)| {
        (0..32).step_by(format.width() as usize).all(|low| {
            let [a, b] = [got, expected].map(|bits| format.to_f64(bits >> low & (u64::MAX >> (64 - format.width()))));
            a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance * b.abs().max(1e-3)
        })
    })
}

fn difference(record: &Value) -> Option<String> {
    let waves = match run(record) {
        Ok(waves) => waves,
        Err(error) => return Some(error),
    };
    record["checked"].as_array().unwrap().iter().filter_map(Value::as_str).find_map(|name| {
        let (got, expected) = (register(&waves, name), hex(&record["final"][name]).unwrap_or(0));
        let agrees = (got ^ expected) & hex(&record["mask"][name]).unwrap_or(!0) == 0
            || record["exact"] == false && close(got, expected);
        (!agrees).then(|| format!("{name} is {got:#x}, not {expected:#x}: {}", record["asm"]))
    })
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn the_recorded_programs_agree_or_are_known_disagreements() {
    let path = needs::data("vectors/isa-vectors.jsonl");
    let known = include_str!("../../../docs/disagreements.md");
    let records: Vec<Value> =
        std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (mut surprises, mut disagreements) = (Vec::new(), 0);
    for record in &records {
        let id = record["id"].as_str().unwrap();
        let listed = known.contains(&format!("`{}`", id.split_once('/').unwrap().1));
        match (difference(record), listed) {
            (Some(_), true) => disagreements += 1,
            (Some(difference), false) => surprises.push(format!("{id}: {difference}")),
            (None, true) => surprises.push(format!("{id} is listed, but agrees")),
            (None, false) => {}
        }
    }
    assert!(surprises.is_empty(), "{} surprises:\n{}", surprises.len(), surprises.join("\n"));
    assert!(records.len() > 600 && disagreements * 50 <= records.len(), "{disagreements} of {}", records.len());
}
