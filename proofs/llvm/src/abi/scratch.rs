//! Scratch on the chips that reach it through a buffer resource, and whose kernels find their wave's part themselves.

use waveproof_encoding::codec;
use waveproof_program::{Descriptor, UserSgpr, scratch_offset_sgpr};
use waveproof_prover::Program;
use waveproof_semantics::ir::{Graph, HwReg, Op, Reg, Type, Value};
use waveproof_semantics::isa::Format;
use waveproof_semantics::lift::State;
use waveproof_semantics::{Feature, Target};

use super::{Convention, Launch};

/// The bit of a resource's last dword that adds the lane's number to the index.
const ADDS_LANE: u128 = 1 << 23;

fn has_format(program: &Program, target: Target, format: Format) -> bool {
    program.statements().iter().any(|it| codec(target).isa().opcode(it.instruction.opcode()).format == format)
}

/// Refuses the ways of reaching scratch that are not modelled. Its accesses would be taken for those of a global buffer.
pub(super) fn check(target: Target, convention: Convention, launch: &Launch<'_, '_>) -> Result<(), String> {
    let any = |test: &dyn Fn(&Program) -> bool| launch.programs.iter().any(test);
    if !target.arch().has(Feature::ScratchBuffer) {
        return Ok(());
    } else if convention.has_caller() {
        let is_flat = launch.has_flat_scratch || any(&|it| has_format(it, target, Format::Scratch));
        return if is_flat { Err("the calling convention of `+enable-flat-scratch`".into()) } else { Ok(()) };
    }
    let is_linked = any(&|it| {
        let mut symbols = it.statements().iter().filter_map(|it| it.relocation.as_ref());
        symbols.any(|it| it.symbol.starts_with("SCRATCH_RSRC_"))
    });
    let is_loaded =
        launch.triple.contains("amdpal") && any(&|it| it.statements().iter().any(|it| it.text.contains("s_getpc")));
    let is_given =
        launch.gives_scratch_buffer(target) && launch.scalar_inputs.iter().any(|it| it.contains(&Reg::Sgpr(3)));
    let is_reached = any(&|it| has_format(it, target, Format::Scratch))
        || (is_linked || is_loaded || is_given) && any(&|it| has_format(it, target, Format::Mubuf));
    match is_reached && launch.descriptors.iter().any(Option::is_none) {
        true => Err("scratch that is set up without a kernel descriptor".into()),
        false => Ok(()),
    }
}

/// Makes four SGPRs from `first` on a resource that reaches scratch, once `offset` has been added to its base.
pub(super) fn give_buffer(g: &mut Graph, target: Target, entry: &mut State, first: u8, offset: Option<Value>) {
    let mut dwords = [0, 1, 2, 3].map(|dword| entry.get(g, Reg::Sgpr(first + dword)));
    dwords[3] = g.with(Op::Or, dwords[3], ADDS_LANE);
    entry.set(Reg::Sgpr(first + 3), dwords[3]);
    if let Some(offset) = offset {
        [dwords[0], dwords[1]] = moved(g, target, [dwords[0], dwords[1]], offset);
    }
    (0..).zip(dwords).for_each(|(dword, value)| entry.set(Reg::Hw(HwReg::ScratchBuffer(dword)), value));
}

/// Says what a kernel must make of its inputs to reach its wave's scratch.
pub(crate) fn give_to_kernel(g: &mut Graph, target: Target, entry: &mut State, descriptor: &Descriptor) {
    let Some(offset) = scratch_offset_sgpr(target.arch(), descriptor.rsrc2()) else { return };
    let (offset, mut first) = (entry.get(g, Reg::Sgpr(offset)), 0);
    let mut base = [(); 2].map(|()| g.var(Type::B32, false));
    for input in descriptor.user_sgprs() {
        if input == UserSgpr::ScratchBuffer {
            give_buffer(g, target, entry, first, Some(offset));
        } else if input == UserSgpr::ScratchBase {
            let given = [first, first + 1].map(|code| entry.get(g, Reg::Sgpr(code)));
            base = moved(g, target, given, offset);
        }
        first = first.saturating_add(input.dwords());
    }
    (0..).zip(base).for_each(|(dword, value)| entry.set(Reg::Hw(HwReg::ScratchBase(dword)), value));
}

/// A sum of 64 bits, in the very form that a kernel's prologue gives it, so that no solver is needed to see it is the same.
fn moved(g: &mut Graph, target: Target, [low, high]: [Value; 2], offset: Value) -> [Value; 2] {
    let mut state = State::default();
    (0..).zip([low, high, offset]).for_each(|(code, value)| state.set(Reg::Sgpr(code), value));
    for text in ["s_add_u32 s0, s0, s2", "s_addc_u32 s1, s1, 0"] {
        let instruction = codec(target).parse(text).expect("every chip has these");
        waveproof_snapshots::semantics(target.arch())
            .lift(g, &mut state, &instruction)
            .expect("and a meaning for them");
    }
    [0, 1].map(|code| state.get(g, Reg::Sgpr(code)))
}
