//! The manuals' worked examples, read from the manuals.

use waveproof_semantics::isa::Field;

use crate::machine::Machine;

fn number(text: &str) -> Option<u32> {
    let text = text.trim();
    text.strip_prefix("0x")
        .map_or_else(|| text.parse::<i64>().ok().map(|n| n as u32), |hex| u32::from_str_radix(hex, 16).ok())
}

/// The arguments and the result of `NAME(x, y) => z // comment`.
fn parse(line: &str) -> Option<(Vec<u32>, u32)> {
    let (call, result) = line.split("//").next()?.split_once("=>")?;
    let arguments = call.split_once('(')?.1.trim().strip_suffix(')')?;
    Some((arguments.split(',').map(number).collect::<Option<_>>()?, number(result)?))
}

#[needs::env(WAVEPROOF_DATA)]
#[test]
fn the_worked_examples_hold() {
    let mut failures = Vec::new();
    for file in ["rdna3.pdf", "rdna3.5.pdf", "rdna4.md", "cdna3.md", "cdna4.md"] {
        let path = needs::data(&format!("manuals/{file}"));
        let manual = waveproof_spec_extract::read(&std::fs::read(path).unwrap()).unwrap();
        let (isa, mut machine, mut count) = (waveproof_snapshots::isa(manual.arch), Machine::new(manual.arch), 0);
        for example in manual.instructions.iter().flat_map(|entry| &entry.examples) {
            let (arguments, expected) = parse(&example.text).unwrap_or_else(|| panic!("{file}: {}", example.position));
            let name = example.text.split('(').next().unwrap().trim().to_ascii_lowercase();
            let opcode = isa.opcode(isa.named(&name).next().unwrap_or_else(|| panic!("{file}: {name}")));
            let file_letter = &name[..1];
            let sources: Vec<String> = (1..=arguments.len()).map(|index| format!("{file_letter}{index}")).collect();
            machine.vgprs(0, &[0]).vgprs(1, &arguments).sgprs(1, &arguments);
            machine.run(&format!("{name} {file_letter}0, {}", sources.join(", ")));
            let got = if file_letter == "v" { machine.v(0, 0) } else { machine.s(0) };
            if got & (!0 >> (32 - opcode.operand(Field::Dst).unwrap().bits)) != expected {
                failures.push(format!(
                    "{file}, {}: {name} of {arguments:x?} gives {got:#x}, not {expected:#x}",
                    example.position
                ));
            }
            count += 1;
        }
        assert!(count >= 200, "{file} has {count} examples");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
