//! The pseudocode of the older manuals against that of the later ones.

use std::collections::BTreeSet;

use waveproof::{Arch, Mode, Target};
use waveproof_prover::{Comparison, Hazards, Program, Prover, Side, Statement, Verdict};
use waveproof_semantics::Semantics;
use waveproof_semantics::isa::Variant;
use waveproof_spec_extract::meanings::Sources;
use waveproof_spec_extract::{extract, read};

/// A difference must be settled in `older.wp`: as an erratum, or as a definition for the older chips.
#[needs::env(WAVEPROOF_DATA)]
#[test]
fn each_block_that_is_used_is_proved_equal_to_the_one_that_could_be_borrowed() {
    let manuals = [
        (Arch::Gcn5, "vega"),
        (Arch::Gfx906, "vega7"),
        (Arch::Cdna1, "cdna1"),
        (Arch::Cdna2, "cdna2"),
        (Arch::Rdna1, "rdna1"),
        (Arch::Rdna2, "rdna2"),
    ];
    let (sources, prover) = (Sources::builtin().unwrap().borrowing(), Prover::default());
    let (mut compared, mut different) = (BTreeSet::new(), Vec::new());
    for (arch, file) in manuals {
        let borrowed = extract(&read(&needs::bytes(&format!("manuals/{file}.md"))).unwrap(), &sources).unwrap();
        let (own, later) =
            (waveproof_snapshots::semantics(arch), Semantics::new(&borrowed, waveproof_snapshots::library()));
        for (target, (id, opcode)) in Target::all()
            .filter(|it| it.arch() == arch)
            .flat_map(|it| borrowed.opcodes().map(move |opcode| (it, opcode)))
        {
            let Ok(bodies) = own.definition(id).and_then(|first| Ok([&first.body, &later.definition(id)?.body])) else {
                continue;
            };
            if bodies[0] == bodies[1] || !compared.insert(format!("{} {bodies:?}", target.wave())) {
                continue;
            }
            let program =
                Program::new(vec![Statement::new(borrowed.specimen(id, Variant::Plain).unwrap(), &opcode.name)]);
            let mut comparison = Comparison::new(target, Mode::default());
            (comparison.hazards, comparison.allow_no_effect) = (Hazards::Ignored, true);
            let report = prover.compare(&comparison, &Side::new(own, &program), &Side::new(&later, &program)).unwrap();
            if !matches!(report.verdict, Verdict::Proved(_)) {
                different.push(format!("{} on {target}", opcode.name));
            }
        }
    }
    assert_eq!(different, [""; 0]);
    assert!(compared.len() > 100, "{}", compared.len());
}
