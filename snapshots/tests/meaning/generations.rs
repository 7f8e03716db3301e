//! The five manuals are five accounts of mostly the same instructions. Where two disagree on random inputs, the
//! hardware has changed or a manual is wrong; each such instruction has to be listed here.

use std::collections::BTreeSet;

use waveproof_concrete_exec::Wave;
use waveproof_concrete_exec::reference::{Environment, Interpreter};
use waveproof_encoding::Codec;
use waveproof_semantics::ir::{Access, Reg};
use waveproof_semantics::isa::{Format, Instruction, Variant};
use waveproof_semantics::{Arch, Target, WaveSize};

use crate::machine::Dice;

/// Parts of the names of the instructions that really differ from RDNA3.5's, with the reason.
const CHANGED: [(Arch, &str, &str); 11] = [
    (Arch::Rdna4, "v_dot2_", "the products are added up differently"),
    (Arch::Rdna4, "permute_b32", "they reach across all 64 lanes"),
    (Arch::Rdna4, "ds_append ds_consume", "M0 is no part of the address"),
    (Arch::Rdna4, "atomic_add_f32", "denormals are kept"),
    (Arch::Cdna3, "_addtid_", "M0 need not be aligned"),
    (Arch::Cdna3, "s_movreld_b64 s_movrels_b64", "an odd index is forbidden"),
    (Arch::Cdna3, "_format_", "formats are numbered differently"),
    (Arch::Cdna3, "permute_b32", "they reach across all 64 lanes"),
    (Arch::Cdna3, "atomic_add_f32", "denormals are kept"),
    (Arch::Cdna3, "v_dot2_f32 v_dot2c_f32", "the products are added up differently"),
    (Arch::Cdna3, "v_dot4_i32_i8 v_dot8_i32_i4", "on RDNA, LLVM takes these names for the unsigned forms"),
];

/// Memory that holds a hash of each address, and remembers what was stored.
#[derive(Default, PartialEq)]
struct Noise(BTreeSet<(u32, u64, u8)>);

impl Environment for Noise {
    fn load(&mut self, access: Access, _: u32, address: u64) -> Option<u64> {
        let byte = |offset| Dice(address.wrapping_add(offset)).roll() & 0xff;
        Some((0..u64::from(access.bytes)).map(|offset| byte(offset) << (8 * offset)).sum())
    }

    fn store(&mut self, access: Access, lane: u32, address: u64, value: u64) -> Option<()> {
        let bytes = (0..u64::from(access.bytes)).zip(value.to_le_bytes());
        self.0.extend(bytes.map(|(offset, byte)| (lane, address.wrapping_add(offset), byte)));
        Some(())
    }
}

fn outcome(
    interpreter: &mut Interpreter,
    arch: Arch,
    instruction: &Instruction,
    seed: u64,
) -> Option<(Vec<u64>, Noise)> {
    let (mut wave, mut dice, mut memory) =
        (Wave::new(Target::new(arch, WaveSize::W64).ok()?), Dice(seed), Noise::default());
    let vgprs = (0..5).flat_map(|operand| (0..4).map(move |dword| Reg::Vgpr(operand * 32 + dword)));
    let sgprs = (0..5).flat_map(|operand| (0..4).map(move |dword| Reg::Sgpr(operand * 16 + dword)));
    let registers: Vec<Reg> =
        vgprs.chain(sgprs).chain([Reg::VCC_LO, Reg::VCC_HI, Reg::Scc, Reg::EXEC_LO, Reg::EXEC_HI]).collect();
    for &reg in &registers {
        wave.set_lanes(reg, |_| match dice.below(5) {
            0 => dice.below(34),
            1 => dice.float(5, 10) << 16 | dice.float(5, 10),
            2 => dice.float(8, 23),
            3 => dice.float(11, 20),
            _ => dice.roll(),
        });
    }
    wave.set(Reg::m0(arch), dice.below(4));
    let opcode = waveproof_snapshots::isa(arch).opcode(instruction.opcode());
    if matches!(opcode.format, Format::Mubuf | Format::Mtbuf) {
        // A raw buffer of 2 GiB, in a descriptor that every generation reads alike.
        (49..).zip([1, 1 << 31, 0x3102_0fac]).for_each(|(code, dword)| wave.set(Reg::Sgpr(code), dword));
        wave.set(Reg::Sgpr(64), 12);
    }
    interpreter.step(&mut wave, instruction, &mut memory).ok()?;
    // CDNA's compares that write EXEC write VCC too, and its 16-bit results clear their other half.
    let compared = registers.iter().filter(|reg| !opcode.name.starts_with("v_cmpx") || **reg >= Reg::EXEC_LO);
    let bits = if opcode.operands.first().is_some_and(|dst| dst.bits == 16) { 0xffff } else { !0 };
    let values = compared.chain([&Reg::Pc]).flat_map(|&reg| (0..64).map(move |lane| (reg, lane)));
    Some((values.map(|(reg, lane)| wave.get(reg, lane) & bits).collect(), memory))
}

#[test]
fn instructions_of_one_name_agree_unless_the_hardware_changed() {
    let mut surprises = BTreeSet::new();
    let mut seen = BTreeSet::new();
    for arch in [Arch::Rdna3, Arch::Rdna4, Arch::Cdna3, Arch::Cdna4] {
        let [ours, theirs] = [arch, Arch::Rdna35].map(waveproof_snapshots::semantics);
        let [our_codec, their_codec] = [ours, theirs].map(|semantics| Codec::new(semantics.isa(), WaveSize::W64));
        let (mut first, mut second, mut compared) = (Interpreter::new(ours), Interpreter::new(theirs), 0);
        for (id, opcode) in
            ours.isa().opcodes().filter(|(_, opcode)| opcode.twin.is_none() || opcode.format.is_short_vector())
        {
            let Some(instruction) = ours.isa().specimen(id, Variant::Plain) else { continue };
            let text = our_codec.print(&instruction).replace("_e32", "").replace("_e64", "");
            let Ok(other) = their_codec.parse_unchecked(&text) else { continue };
            if other.size() != instruction.size() && opcode.format.is_scalar_alu() {
                continue;
            }
            let mut outcomes = |seed| {
                let (mut a, mut b) = outcome(&mut first, arch, &instruction, seed).zip(outcome(
                    &mut second,
                    Arch::Rdna35,
                    &other,
                    seed,
                ))?;
                [&mut a, &mut b]
                    .into_iter()
                    .filter(|_| !opcode.format.is_scalar_alu())
                    .for_each(|(values, _)| values.truncate(values.len() - 64));
                Some(a == b)
            };
            compared += 1;
            let rounds = if opcode.format.is_scalar_alu() || opcode.format == Format::Smem { 40 } else { 4 };
            if (0..rounds).any(|seed| outcomes(seed) == Some(false)) {
                let family = if arch == Arch::Cdna4 { Arch::Cdna3 } else { arch };
                match CHANGED.iter().position(|&(known, parts, _)| {
                    known == family && parts.split(' ').any(|part| opcode.name.contains(part))
                }) {
                    Some(row) => drop(seen.insert(row)),
                    None => drop(surprises.insert(format!("{arch} {}", opcode.name))),
                }
            }
        }
        assert!(compared > 700, "{arch}: {compared}");
    }
    assert!(surprises.is_empty(), "{surprises:?}");
    assert_eq!(seen.len(), CHANGED.len(), "only rows {seen:?} still differ");
}
