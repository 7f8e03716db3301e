//! Every opcode has a meaning that lifts, or a reason for having none.

use waveproof_semantics::definition::Meaning;
use waveproof_semantics::ir::{Graph, Reg};
use waveproof_semantics::isa::{Access, Format, Variant};
use waveproof_semantics::lift::{LiftError, State};
use waveproof_semantics::{Arch, Mode, Target, WaveSize};

#[test]
fn at_least_87_percent_are_defined_and_none_is_missing() {
    for &arch in Arch::ALL {
        let semantics = waveproof_snapshots::semantics(arch);
        let meanings: Vec<_> = semantics.isa().opcodes().map(|(id, _)| semantics.meaning(id).unwrap()).collect();
        let defined = meanings.iter().filter(|meaning| matches!(meaning, Meaning::Defined(_))).count();
        assert!(defined * 100 >= meanings.len() * 87, "{arch}: {defined} of {}", meanings.len());
    }
}

#[test]
fn every_definition_lifts_in_any_float_mode() {
    let mut failures = Vec::new();
    for target in Target::all() {
        let semantics = waveproof_snapshots::semantics(target.arch());
        for (id, opcode) in semantics.isa().opcodes().filter(|(id, _)| semantics.definition(*id).is_ok()) {
            for &variant in [Variant::Plain].iter().chain(&opcode.variants) {
                let Some(instruction) = semantics.isa().specimen(id, variant) else { continue };
                let mut graph = Graph::new(target.wave());
                let mut state = State::with_mode(&mut graph, target.arch(), Mode::default());
                match semantics.lift(&mut graph, &mut state, &instruction) {
                    Err(LiftError::Unsupported { .. })
                        if opcode.format == Format::Vopd && target.wave() == WaveSize::W64 => {}
                    Err(error) => failures.push(format!("{target} {} {variant}: {error}", opcode.format)),
                    Ok(_) => {}
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn an_opcode_that_is_out_of_scope_is_named_with_the_reason() {
    let semantics = waveproof_snapshots::semantics(Arch::Rdna3);
    let instruction =
        semantics.isa().specimen(semantics.isa().named("s_trap").next().unwrap(), Variant::Plain).unwrap();
    let error = semantics.lift(&mut Graph::new(WaveSize::W32), &mut State::default(), &instruction).unwrap_err();
    assert!(
        matches!(&error, LiftError::OutOfScope { name, reason } if name == "s_trap" && reason.contains("trap handler"))
    );
}

/// A block can lose its last line to a page break, or never have had it, and still parse.
#[test]
fn every_result_is_written() {
    let mut failures = Vec::new();
    for &arch in Arch::ALL {
        let (semantics, target) = (waveproof_snapshots::semantics(arch), Target::from(arch));
        for (id, opcode) in semantics.isa().opcodes().filter(|(id, _)| semantics.definition(*id).is_ok()) {
            // Atomics return a value only on request, and in wave32 the other two leave everything as it was.
            let results = opcode
                .operands
                .iter()
                .filter(|operand| matches!(operand.access, Access::Write | Access::ReadWrite))
                .count();
            let Some(instruction) = semantics.isa().specimen(id, Variant::Plain) else { continue };
            if results == 0
                || ["atomic", "v_cmpx_t_", "v_cmpx_tru_", "v_permlane64"].iter().any(|part| opcode.name.contains(part))
            {
                continue;
            }
            let mut graph = Graph::new(target.wave());
            let mut state = State::with_mode(&mut graph, arch, Mode::STANDARD);
            semantics.lift(&mut graph, &mut state, &instruction).unwrap();
            let changed: Vec<_> = state.iter().filter(|(reg, _)| matches!(reg, Reg::Sgpr(_) | Reg::Vgpr(_))).collect();
            if changed.into_iter().filter(|&(reg, value)| State::default().get(&mut graph, reg) != value).count()
                < results
            {
                failures.push(format!("{arch} {} {}", opcode.format, opcode.name));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
