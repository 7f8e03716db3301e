//! Reads a MIR file: a YAML document for each machine function, which one with IR may precede.

use std::collections::{HashMap, HashSet};

use super::SWITCHES;
use super::frame::Frame;
use super::parse::MachineFunction;
use super::spacing::is_marker;
use super::yaml::{Entry, Node, Result, documents};

#[derive(Debug, Default)]
pub(super) struct File {
    /// Empty if it has none.
    pub(super) ir: String,
    pub(super) functions: Vec<MachineFunction>,
}

/// Whether a text has the body of a machine function.
pub fn is_mir(text: &str) -> bool {
    text.lines().any(|line| line.trim_start().strip_prefix("body:").is_some_and(|rest| rest.trim().starts_with('|')))
}

impl File {
    pub(super) fn parse(text: &str) -> Result<File> {
        let (mut file, mut names) = (File::default(), HashSet::new());
        let documents = documents(text)?.into_iter().filter(|(_, document)| !document.is_empty());
        for (position, (start, document)) in documents.enumerate() {
            match (document.entry("name"), document.entry("body"), &document) {
                // Unless the block is indented, the parser takes the documents after it for more of its lines.
                (.., Node::Block(ir)) if ir.lines().any(is_marker) => {
                    return Err((start, "expected indented IR after `--- |`, and then `...`".into()));
                }
                (.., Node::Block(ir)) if position == 0 => file.ir.clone_from(ir),
                (Some(Entry { line, value: Node::Scalar(name), .. }), ..) => {
                    if !names.insert(name.clone()) {
                        return Err((*line, format!("there is already a function called `{name}`")));
                    }
                    file.functions.push(function(name, &document)?);
                }
                (_, Some(body), _) => {
                    return Err((body.line, "this body has no `name:` before it, at the start of a line".into()));
                }
                _ => return Err((start, "expected a machine function, with a `name:` and a `body:`".into())),
            }
        }
        Ok(file)
    }
}

fn function(name: &str, document: &Node) -> Result<MachineFunction> {
    let mut function = MachineFunction { name: name.into(), ..MachineFunction::default() };
    function.frame = Frame::read(document)?;
    collect_switches(document, &mut function.switches)?;
    if let Some(Entry { value: Node::List(registers), line, .. }) = document.entry("registers") {
        for register in registers {
            let both = register.text("id").zip(register.text("class"));
            let (id, class) = both.ok_or((*line, "each register needs an `id:` and a `class:`".into()))?;
            function.listed.push(format!("%{id}"));
            function.classes.insert(format!("%{id}"), class.into());
        }
    }
    match document.entry("body") {
        None => {}
        Some(Entry { value: Node::Block(body), line, .. }) => function.read_body(body, line + 1)?,
        Some(body) if body.value.is_empty() => {}
        Some(other) => return Err((other.line, "expected `|` after `body:`".into())),
    }
    Ok(function)
}

/// The truth value of a word, in any of the spellings of YAML 1.1, which LLVM takes.
fn truth(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "on" => Some(true),
        "false" | "no" | "n" | "off" => Some(false),
        _ => None,
    }
}

/// Finds each key that is true or false, in a map and in the maps within it.
fn collect_switches(node: &Node, switches: &mut HashMap<String, bool>) -> Result<()> {
    let Node::Map(entries) = node else { return Ok(()) };
    for Entry { key, line, value } in entries {
        match value {
            Node::Scalar(word) if let Some(is_on) = truth(word) => _ = switches.insert(key.clone(), is_on),
            _ if SWITCHES.iter().any(|(name, _)| name == key) => {
                return Err((*line, format!("expected `true` or `false` after `{key}:`")));
            }
            _ => collect_switches(value, switches)?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_layout_of_the_yaml_is_read() {
        let text = "\u{feff}# A comment.
--- |
  define void @f() { ret void }
...
---
name: 'f' # Another.
registers:
  - { class: vgpr_32,
      id: 3 }
  - id: 4
    class: sreg_32
machineFunctionInfo: { mode: { ieee: false } }
body: |

  bb.0:
    S_ENDPGM 0
...
";
        let File { ir, functions } = File::parse(text).unwrap();
        let [function] = &functions[..] else { panic!("{functions:?}") };
        assert_eq!((&*ir, &*function.name), ("define void @f() { ret void }\n", "f"));
        assert_eq!(function.listed, ["%3", "%4"]);
        assert_eq!((&*function.classes["%4"], function.switches["ieee"]), ("sreg_32", false));
        assert_eq!(Vec::from_iter(function.instructions.iter().map(|it| (it.line, &*it.opcode))), [(16, "S_ENDPGM")]);
    }

    #[test]
    fn what_only_llvm_takes_for_yaml_is_read() {
        for registers in [
            "registers:\n  - { id: 3,\n  class: vgpr_32 }",
            "registers: [\n{ id: 3, class: vgpr_32 }\n]",
            "registers:\n  - { id: 3,\n      class:\tvgpr_32 }",
            "registers:\n  - { id: 3, class: 'vgpr_32'# One.\n    }# Two.",
        ] {
            let text = format!("name: f\n{registers}\nbody: |\n  bb.0:\n    S_ENDPGM 0\n");
            let function = File::parse(&text).unwrap().functions.remove(0);
            assert_eq!((&*function.classes["%3"], function.instructions[0].line), ("vgpr_32", 7), "{text}");
        }
    }

    #[test]
    fn empty_documents_may_precede_the_ir() {
        let file = File::parse("---\n...\n--- |\n  declare void @g()\n...\n---\nname: f\n").unwrap();
        assert_eq!((&*file.ir, file.functions.len()), ("declare void @g()\n", 1));
    }

    #[test]
    fn a_switch_has_many_spellings() {
        for (word, is_on) in [("False", false), ("'no'", false), ("OFF", false), ("Y", true), ("on", true)] {
            let file = File::parse(&format!("name: f\nmachineFunctionInfo:\n  mode:\n    ieee: {word}\n")).unwrap();
            assert_eq!(file.functions[0].switches["ieee"], is_on, "{word}");
        }
    }

    #[test]
    fn errors_have_their_line() {
        let deep = format!("name: {}", "[".repeat(40) + &"]".repeat(40));
        for (text, line, message) in [
            ("name: f\n---\nname: f\n", 3, "there is already a function called `f`"),
            ("---\nbody: |\n  bb.0:\n", 2, "this body has no `name:`"),
            ("name: f\nbody: |\n  bb.0:\nbody: |\n  bb.0:\n", 4, "there is already a `body:`"),
            ("name: f\nbody: >\n  S_NOP 0\n", 2, "expected `|` after `body:`"),
            ("name: f\nregisters:\n  - { id: 0 }\n", 2, "each register needs"),
            ("name: f\nbody: |\n  bb.0:\n# This ends the body.\n    S_NOP 0\n", 5, "this is not YAML"),
            ("name: f\nbody: |\n  bb.0:\n    %0 = 5\n", 4, "expected registers"),
            ("name: &a f\nbody: *a\n", 2, "aliases"),
            ("name: f\n--- |\n  text\n", 2, "expected a machine function"),
            ("--- |\n---\nname: f\n", 1, "expected indented IR"),
            ("name: f\nmode: { ieee: 0 }\n", 2, "expected `true` or `false` after `ieee:`"),
            (&deep, 1, "nested too deeply"),
        ] {
            let error = File::parse(text).unwrap_err();
            assert!(error.0 == line && error.1.contains(message), "{text}: {error:?}");
        }
    }
}
