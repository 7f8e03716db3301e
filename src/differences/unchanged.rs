//! Finds the opcodes that two editions of one architecture define in the very same words. Those need no proof, and
//! could not always have one: an unspecified value is not equal even to itself.

use std::collections::BTreeSet;

use waveproof_semantics::Semantics;
use waveproof_semantics::definition::{Action, Body};
use waveproof_semantics::isa::{Opcode, OpcodeId};

fn calls(body: &Body, names: &mut Vec<String>) {
    body.actions(&mut |action| {
        if let Action::Call(name) = action {
            names.push(name.clone());
        }
    });
}

/// Compares all of an opcode that bears on its meaning, and adds the names that it calls.
fn is_same_opcode(sides: [(&Semantics<'_>, OpcodeId); 2], names: &mut Vec<String>) -> bool {
    let [old, new] = sides.map(|(semantics, id)| Opcode {
        source: String::new(),
        twin: None,
        number: 0,
        ..semantics.isa().opcode(id).clone()
    });
    if let Ok(definition) = sides[0].0.definition(sides[0].1) {
        names.extend(definition.saturation.clone());
        calls(&definition.body, names);
    }
    old == new
}

/// Whether the opcodes are the same, as are their fields and everything that they call.
pub(super) fn is_unchanged(sides: [(&Semantics<'_>, OpcodeId); 2]) -> bool {
    let [(old, id), (new, _)] = sides;
    let format = old.isa().opcode(id).format;
    let [before, after] = [old, new].map(|side| {
        let layouts = side.isa().layouts().iter().filter(|layout| layout.format == format);
        (side.isa().arch(), side.isa().codes(), Vec::from_iter(layouts.map(|layout| (layout.dwords, &layout.fields))))
    });
    let (mut names, mut seen) = (Vec::new(), BTreeSet::new());
    let mut is_same = before == after && is_same_opcode(sides, &mut names);
    while let Some(name) = names.pop().filter(|_| is_same) {
        if seen.insert(name.clone()) {
            let functions = [old, new].map(|side| side.library().function(&name));
            let [first, second] = [old, new].map(|side| Vec::from_iter(side.isa().named(&name)));
            functions[0].inspect(|function| calls(&function.body, &mut names));
            is_same = functions[0] == functions[1]
                && first.len() == second.len()
                && first.into_iter().zip(second).all(|(a, b)| is_same_opcode([(old, a), (new, b)], &mut names));
        }
    }
    is_same
}
