//! What instructions read and write, held against what their IR does.

use waveproof_encoding::codec;
use waveproof_semantics::ir::{Graph, Op, Reg};
use waveproof_semantics::isa::Variant;
use waveproof_semantics::lift::State;
use waveproof_semantics::{Arch, Mode, RegSet, Run, Target, WaveSize};

fn names(arch: Arch, runs: impl Iterator<Item = Run>) -> String {
    Vec::from_iter(runs.map(|run| run.name(arch))).join(" ")
}

#[track_caller]
fn check(target: impl Into<Target>, line: &str, reads: &str, writes: &str) {
    let target = target.into();
    let (arch, instruction) = (target.arch(), crate::instruction(target, line));
    let effects = waveproof_snapshots::semantics(arch).effects(&instruction, target.wave());
    assert_eq!((&*names(arch, effects.reads()), &*names(arch, effects.writes())), (reads, writes), "{line}");
}

#[test]
fn registers_without_an_operand_are_found() {
    check(Arch::Rdna3, "s_addc_u32 s0, s1, 1", "s1 scc", "s0 scc");
    check(Arch::Cdna3, "v_cmpx_eq_u32 vcc, s3, v1", "s3 v1 exec mode", "vcc exec");
    check(Arch::Rdna3, "s_cbranch_vccz 0", "vcc_lo", "");
    check(Target::new(Arch::Rdna3, WaveSize::W64).unwrap(), "s_cbranch_vccz 0", "vcc", "");
    check(Arch::Cdna3, "buffer_load_dword off, s[0:3], 0 lds", "s[0:3] exec m0 mode", "");
    check(Arch::Cdna3, "buffer_load_dword a1, off, s[0:3], 0", "s[0:3] exec mode", "a1");
}

#[test]
fn an_atomic_writes_only_what_it_returns() {
    check(Arch::Rdna3, "buffer_atomic_add_u32 v1, off, s[0:3], 0", "v1 s[0:3] exec_lo mode", "");
    check(Arch::Rdna3, "buffer_atomic_cmpswap_b32 v[2:3], off, s[0:3], 0 glc", "v[2:3] v2 s[0:3] exec_lo mode", "v2");
}

#[test]
fn the_ir_uses_no_register_that_the_effects_lack() {
    let mut random = fastrand::Rng::with_seed(17);
    for target in Target::all() {
        let (arch, semantics) = (target.arch(), waveproof_snapshots::semantics(target.arch()));
        let (mut compared, mut lacks) = (0, Vec::new());
        // Matrix products take long to lift, and use nothing but their operands.
        let opcodes = semantics.isa().opcodes().filter(|(_, it)| !it.name.contains("mma") && !it.name.contains("mfma"));
        for (id, opcode) in opcodes.filter(|(_, it)| !it.format.is_vector_alu() || random.bool()) {
            let specimen = semantics.isa().specimen(id, Variant::Plain);
            let Some(instruction) = specimen.filter(|it| codec(target).check(it).is_ok()) else { continue };
            let (effects, mut graph) = (semantics.effects(&instruction, target.wave()), Graph::new(target.wave()));
            let mut state = State::with_mode(&mut graph, arch, Mode::default());
            let Ok(step) = semantics.lift(&mut graph, &mut state, &instruction) else { continue };
            if effects.is_indexed || !step.forbidden.is_empty() {
                continue;
            }
            let writes: RegSet = effects.writes().flat_map(Run::iter).collect();
            // A write keeps the inactive lanes, so the IR reads what it writes.
            let uses: RegSet = effects.reads().chain(effects.writes()).flat_map(Run::iter).collect();
            let is_tracked = |reg: &Reg| !Run::new(*reg, 1).is_empty();
            for reg in step.writes.iter().filter(|reg| is_tracked(reg)) {
                lacks.extend((!writes.contains(*reg)).then(|| format!("{} writes {}", opcode.name, reg.name(arch))));
            }
            let roots = Vec::from_iter(step.writes.iter().chain(&[Reg::Pc]).map(|&reg| state.get(&mut graph, reg)));
            for value in graph.reachable(roots.into_iter().chain(step.accesses)) {
                if let Op::Input(reg) = graph.node(value).op {
                    let is_known = !is_tracked(&reg) || uses.contains(reg);
                    lacks.extend((!is_known).then(|| format!("{} reads {}", opcode.name, reg.name(arch))));
                }
            }
            compared += 1;
        }
        assert!(compared > 500 && lacks.is_empty(), "{target}: {compared} compared: {lacks:?}");
    }
}
