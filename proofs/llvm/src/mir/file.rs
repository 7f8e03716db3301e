//! Reads a MIR file: a YAML document for each machine function, which one with IR may precede.

use std::collections::{HashMap, HashSet};

use super::parse::MachineFunction;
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
        for (position, (start, document)) in documents(text)?.into_iter().enumerate() {
            match (document.entry("name"), document.entry("body"), &document) {
                (.., Node::Block(ir)) if position == 0 => file.ir.clone_from(ir),
                (.., Node::Scalar(nothing)) if nothing.is_empty() => {}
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
    collect_switches(document, &mut function.switches);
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
        Some(Entry { value: Node::Scalar(nothing), .. }) if nothing.is_empty() => {}
        Some(other) => return Err((other.line, "expected `|` after `body:`".into())),
    }
    Ok(function)
}

/// Finds each `key: true` and `key: false` in a map and in the maps within it.
fn collect_switches(node: &Node, switches: &mut HashMap<String, bool>) {
    let Node::Map(entries) = node else { return };
    for Entry { key, value, .. } in entries {
        match value {
            Node::Scalar(text) => switches.extend(text.parse().map(|is_on| (key.clone(), is_on))),
            _ => collect_switches(value, switches),
        }
    }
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
            (&deep, 1, "nested too deeply"),
        ] {
            let error = File::parse(text).unwrap_err();
            assert!(error.0 == line && error.1.contains(message), "{text}: {error:?}");
        }
    }
}
