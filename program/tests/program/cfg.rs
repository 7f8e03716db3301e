//! Blocks, loops and liveness.

use petgraph::visit::EdgeRef;
use waveproof_program::cfg::{BlockId, Callee, Cfg, Edge, Exit, Liveness};
use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Arch, RegSet};

use crate::hazards::functions;

fn cfg(lines: &str) -> Cfg {
    Cfg::new(Arch::Rdna3.into(), &functions(Arch::Rdna3, lines)[0].instructions)
}

fn edges(cfg: &Cfg) -> Vec<(usize, usize, Edge)> {
    cfg.graph().edge_references().map(|it| (it.source().index(), it.target().index(), *it.weight())).collect()
}

#[test]
fn blocks_end_at_branches_and_start_at_their_targets() {
    let cfg = cfg("s_cbranch_scc0 a | s_nop 0 | s_nop 0 | a: s_cbranch_vccz away | s_endpgm");
    let blocks = Vec::from_iter(cfg.graph().node_weights().map(|it| (it.instructions.clone(), it.exits.clone())));
    let away = Exit::To("away".into());
    assert_eq!(blocks, [(0..1, vec![]), (1..3, vec![]), (3..4, vec![away]), (4..5, vec![Exit::End])]);
    assert_eq!(edges(&cfg), [(0, 2, Edge::Taken), (0, 1, Edge::Next), (1, 2, Edge::Next), (2, 3, Edge::Next)]);
}

#[test]
fn a_jump_through_registers_is_followed_if_it_counts_from_the_pc() {
    let far = cfg("s_getpc_b64 s[0:1] | s_add_u32 s0, s0, 16 | s_addc_u32 s1, s1, 0 | s_setpc_b64 s[0:1]
        | s_nop 0 | s_setpc_b64 s[30:31]");
    assert_eq!(edges(&far)[0], (0, 2, Edge::Taken));
    assert_eq!(far.reachable(), [true, false, true]);
    assert_eq!(far.graph()[BlockId::new(2)].exits, [Exit::Return]);
    let call = cfg("s_getpc_b64 s[0:1] | s_add_u32 s0, s0, f@rel32@lo+4 | s_addc_u32 s1, s1, f@rel32@hi+12
        | s_swappc_b64 s[30:31], s[0:1] | s_swappc_b64 s[30:31], s[0:1] | s_endpgm");
    let callees = Vec::from_iter(call.graph().node_weights().map(|block| block.callee.clone()));
    assert_eq!(callees, [Some(Callee::Named("f".into())), Some(Callee::Unknown), None]);
}

#[test]
fn loops_nest_and_may_have_two_entries() {
    let nested =
        cfg("s_nop 0 | outer: s_nop 0 | inner: s_cbranch_scc0 inner | s_cbranch_vccz outer | s_endpgm").loops();
    let shapes = Vec::from_iter(nested.iter().map(|it| (it.head.index(), it.blocks.len(), it.parent, it.is_natural)));
    assert_eq!(shapes, [(1, 3, None, true), (2, 1, Some(0), true)]);
    assert_eq!(nested[0].latches, [BlockId::new(3)]);
    let tangled = cfg("s_cbranch_scc0 b | a: s_nop 0 | b: s_cbranch_vccz a | s_endpgm").loops();
    assert!(matches!(&tangled[..], [only] if !only.is_natural));
}

#[test]
fn a_register_is_live_around_a_loop_and_in_the_lanes_that_a_write_misses() {
    let live_on_entry = |lines: &str| {
        let (target, code) = (Arch::Rdna3.into(), &functions(Arch::Rdna3, lines)[0].instructions);
        let cfg = Cfg::new(target, code);
        let live = Liveness::new(target, code, &cfg, |_| RegSet::from_iter([Reg::Vgpr(0)])).before(0).active;
        let data = live.iter().filter(|reg| !matches!(*reg, Reg::Mode | Reg::EXEC_LO));
        Vec::from_iter(data.map(|reg| reg.name(Arch::Rdna3))).join(" ")
    };
    assert_eq!(live_on_entry("v_mov_b32 v1, v2 | v_mov_b32 v0, v1"), "v2");
    assert_eq!(live_on_entry("a: v_mov_b32 v0, v1 | v_mov_b32 v1, v2 | s_cbranch_scc0 a"), "scc v1 v2");
    assert_eq!(live_on_entry("s_mov_b32 exec_lo, s0 | v_mov_b32 v0, 1 | s_mov_b32 exec_lo, -1"), "s0 v0");
}
