//! What code costs, to the optimizer and to discovery alike.

use std::fmt;
use std::sync::OnceLock;

use waveproof_semantics::ir::{Graph, Op, Value};
use waveproof_semantics::isa::{Field, Format, Instruction, OpcodeId, ValueType, Variant};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Arch, Mode};

/// The cycles of a transcendental function, of anything on doubles, and of a full 32-bit multiply.
const SLOW: u8 = 4;
/// Those of a vector shift, sum or comparison of 64-bit integers.
const WIDE: u8 = 2;
/// The widest factors that a lane multiplies at the full rate.
const NARROW_FACTOR: u32 = 24;

/// What code costs. Costs compare by cycles, then by slots, and then by bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// The slots, with a slower instruction counted two or four times.
    pub cycles: usize,
    /// Issue slots: one for each instruction or dual-issue pair, and n + 1 for `s_nop n`.
    pub slots: usize,
    /// The size of the code, with its literals.
    pub bytes: usize,
}

impl Cost {
    pub(crate) fn of<'a>(arch: Arch, instructions: impl IntoIterator<Item = &'a Instruction>) -> Cost {
        let isa = waveproof_snapshots::isa(arch);
        instructions.into_iter().fold(Cost::default(), |sum, instruction| {
            let (id, bytes) = (instruction.opcode(), instruction.size());
            let is_nop = isa.opcode(id).format == Format::Sopp && isa.opcode(id).name == "s_nop";
            let idle = if is_nop { instruction.get(Field::Simm16) as usize & 15 } else { 0 };
            sum + Cost { cycles: cycles(arch, id) + idle, slots: 1 + idle, bytes }
        })
    }

    /// Whether it is less than another in time, or else in size. Fewer slots alone are not worth a rule.
    pub(crate) fn beats(self, other: Cost) -> bool {
        self < other && (self.cycles, self.bytes) < (other.cycles, other.bytes)
    }
}

impl std::ops::Add for Cost {
    type Output = Cost;

    fn add(self, other: Cost) -> Cost {
        Cost { cycles: self.cycles + other.cycles, slots: self.slots + other.slots, bytes: self.bytes + other.bytes }
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cycles = if self.cycles == self.slots { String::new() } else { format!(" ({} cycles)", self.cycles) };
        write!(f, "{} slot{}{cycles}, {} bytes", self.slots, if self.slots == 1 { "" } else { "s" }, self.bytes)
    }
}

/// How many cycles an opcode counts for.
pub(crate) fn cycles(arch: Arch, id: OpcodeId) -> usize {
    static KNOWN: [OnceLock<Vec<OnceLock<u8>>>; Arch::ALL.len()] = [const { OnceLock::new() }; Arch::ALL.len()];
    let known =
        KNOWN[arch as usize].get_or_init(|| vec![OnceLock::new(); waveproof_snapshots::isa(arch).opcodes().len()]);
    (*known[id.index()].get_or_init(|| rate(arch, id))).into()
}

/// Reads the rate off the operands and the meaning, so that no list of opcodes has to be kept.
fn rate(arch: Arch, id: OpcodeId) -> u8 {
    let opcode = waveproof_snapshots::isa(arch).opcode(id);
    let has = |types: &[ValueType]| opcode.operands.iter().any(|operand| types.contains(&operand.ty));
    match () {
        _ if !opcode.format.is_short_vector() && !opcode.format.is_vop3() => 1,
        _ if has(&[ValueType::F64]) || computes_slowly(arch, id) == Some(true) => SLOW,
        _ if opcode.operand(Field::Src1).is_some() && has(&[ValueType::B64, ValueType::I64, ValueType::U64]) => WIDE,
        _ => 1,
    }
}

fn computes_slowly(arch: Arch, id: OpcodeId) -> Option<bool> {
    let (semantics, mut graph) = (waveproof_snapshots::semantics(arch), Graph::new(arch.wave_sizes()[0]));
    let mut state = State::with_mode(&mut graph, arch, Mode::STANDARD);
    let step = semantics.lift(&mut graph, &mut state, &semantics.isa().specimen(id, Variant::Plain)?).ok()?;
    let results = Vec::from_iter(step.writes.iter().map(|&reg| state.get(&mut graph, reg)));
    Some(graph.reachable(results).into_iter().map(|value| graph.node(value)).any(|node| match node.op {
        Op::Approx(_) => true,
        Op::Mul => node.args().iter().all(|&factor| significant_bits(&graph, factor) > NARROW_FACTOR),
        _ => false,
    }))
}

fn significant_bits(graph: &Graph, value: Value) -> u32 {
    let node = graph.node(value);
    match node.op {
        Op::Const(bits) => u128::BITS - bits.leading_zeros(),
        Op::ZExt | Op::SExt | Op::And => node.args().iter().map(|&arg| significant_bits(graph, arg)).min().unwrap_or(0),
        _ => node.ty.width(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The classes are those of LLVM's scheduling model.
    #[test]
    fn slower_instructions_count_for_more() {
        let classes: [(usize, &[&str]); 3] = [
            (
                4,
                &["v_rcp_f32", "v_sqrt_f32", "v_sin_f16", "v_fma_f64", "v_cvt_f32_f64", "v_mul_lo_u32", "v_mul_hi_i32"],
            ),
            (2, &["v_lshlrev_b64", "v_cmp_lt_u64"]),
            (1, &["v_mul_u32_u24", "v_mad_i32_i24", "v_mul_hi_u32_u24", "v_mul_lo_u16", "v_fma_f32", "s_mul_i32"]),
        ];
        let mut count = 0;
        for (&arch, (wanted, names)) in Arch::ALL.iter().flat_map(|arch| classes.map(|class| (arch, class))) {
            for (name, id) in
                names.iter().flat_map(|name| waveproof_snapshots::isa(arch).named(name).map(move |id| (name, id)))
            {
                assert_eq!(cycles(arch, id), wanted, "{name} on {arch}");
                count += 1;
            }
        }
        assert!(count >= 15 * Arch::ALL.len());
    }
}
