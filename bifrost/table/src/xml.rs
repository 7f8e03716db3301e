//! Reads the `ISA.xml` in which Mesa describes Bifrost.
//!
//! In March 2024 an instruction's name starts with its unit's sign; later it has a `unit` attribute. An instruction's
//! other attributes are kept, whatever they are. Anything else that is not known is skipped and reported.

use crate::text::number;
use crate::{Choice, Condition, Derived, Encoding, Entry, Immediate, Modifier, Rewrite, Source, Swap, Table, Unit};
use roxmltree::{Document, Node, ParsingOptions};
use waveproof_semantics::text::decode;

/// The deepest nesting of elements. The real file needs far less.
const MAX_DEPTH: usize = 24;
const CONDITIONS: [&str; 4] = ["and", "or", "eq", "neq"];

/// Why a file is no description of Bifrost.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct XmlError {
    /// The line, from 1.
    pub line: u32,
    /// What is wrong there.
    pub cause: String,
}

/// What a file says.
#[derive(Clone, Debug)]
pub struct Description {
    /// Its instructions.
    pub table: Table,
    /// The first of each kind of element or attribute that was skipped.
    pub skipped: Vec<XmlError>,
}

/// Whether a file is XML for this reader to judge, rather than a manual, which may start with a tag too.
pub fn is_xml(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(1 << 16)];
    let text = decode(start);
    let text = text.trim_start();
    text.starts_with("<?xml")
        || (text.starts_with('<') && ["<bifrost", "<valhall"].iter().any(|root| text.contains(root)))
}

fn wrong(node: Node<'_, '_>, cause: impl ToString) -> XmlError {
    XmlError { line: node.document().text_pos_at(node.range().start).row, cause: cause.to_string() }
}

fn tag<'a>(node: Node<'a, '_>) -> &'a str {
    node.tag_name().name()
}

fn children<'a, 't>(node: Node<'a, 't>) -> impl Iterator<Item = Node<'a, 't>> {
    node.children().filter(Node::is_element)
}

fn text<'a>(node: Node<'a, '_>, name: &str) -> Result<&'a str, XmlError> {
    node.attribute(name).map(str::trim).ok_or_else(|| wrong(node, format!("<{}> needs `{name}`", tag(node))))
}

fn required<T: TryFrom<u32>>(node: Node<'_, '_>, name: &str) -> Result<T, XmlError> {
    let value = text(node, name)?;
    number(value).ok_or_else(|| wrong(node, format!("`{name}` must be a number that fits, not `{value}`")))
}

fn optional<T: TryFrom<u32>>(node: Node<'_, '_>, name: &str) -> Result<Option<T>, XmlError> {
    node.has_attribute(name).then(|| required(node, name)).transpose()
}

fn flag(node: Node<'_, '_>, name: &str) -> Result<bool, XmlError> {
    match node.attribute(name).map(str::trim) {
        None | Some("false" | "0") => Ok(false),
        Some("true" | "1") => Ok(true),
        Some(other) => Err(wrong(node, format!("`{name}` must be true or false, not `{other}`"))),
    }
}

/// The attributes and the children that an element is read for. `None` stands for any attribute.
fn vocabulary(element: &str) -> (Option<&'static [&'static str]>, &'static [&'static str]) {
    match element {
        "bifrost" => (None, &["ins"]),
        "ins" => (None, &["src", "mod", "immediate", "swap", "derived", "encoding"]),
        "src" => (Some(&["start", "mask", "pseudo"]), &[]),
        "mod" => (Some(&["name", "start", "size", "default", "opt", "pseudo"]), &["opt", "reserved"]),
        "opt" => (Some(&["pseudo"]), &[]),
        "immediate" => (Some(&["name", "start", "size", "pseudo"]), &[]),
        "swap" => (Some(&["left", "right"]), &["rewrite", "and", "or", "eq", "neq"]),
        "rewrite" => (Some(&["name"]), &["map"]),
        "map" => (Some(&["from", "to"]), &[]),
        "derived" => (Some(&["start", "size"]), &["reserved", "and", "or", "eq", "neq"]),
        "encoding" => (Some(&["mask", "exact"]), &["copy", "derived", "and", "or", "eq", "neq"]),
        "copy" => (Some(&["name", "start"]), &[]),
        "and" | "or" => (Some(&["alias"]), &CONDITIONS),
        "eq" | "neq" => (Some(&["alias", "left", "right"]), &[]),
        _ => (Some(&[]), &[]),
    }
}

/// Notes what will not be read. Among values and conditions, skipping would change what the others mean.
fn survey(node: Node<'_, '_>, depth: usize, skipped: &mut Vec<XmlError>) -> Result<(), XmlError> {
    let (name, (attributes, elements)) = (tag(node), vocabulary(tag(node)));
    let mut skip = |node, what: String| {
        let cause = format!("{what} in <{name}> is not known, and was skipped");
        if !skipped.iter().any(|earlier| earlier.cause == cause) {
            skipped.push(wrong(node, cause));
        }
    };
    for attribute in node.attributes().filter(|one| attributes.is_some_and(|known| !known.contains(&one.name()))) {
        skip(node, format!("`{}`", attribute.name()));
    }
    let (known, unknown): (Vec<_>, Vec<_>) = children(node).partition(|&child| elements.contains(&tag(child)));
    for child in unknown {
        if !matches!(name, "bifrost" | "ins") || child.descendants().any(|inner| inner.has_tag_name("ins")) {
            return Err(wrong(child, format!("<{}> is not known in <{name}>", tag(child))));
        }
        skip(child, format!("<{}>", tag(child)));
    }
    if depth > MAX_DEPTH {
        return Err(wrong(node, format!("elements are nested more than {MAX_DEPTH} deep")));
    }
    known.into_iter().try_for_each(|child| survey(child, depth + 1, skipped))
}

fn condition(node: Node<'_, '_>) -> Result<Condition, XmlError> {
    let plain = match tag(node) {
        name @ ("and" | "or") => {
            Condition::joined(name == "and", children(node).map(condition).collect::<Result<_, _>>()?)
        }
        name => {
            let (left, equal, right) = (text(node, "left")?.to_owned(), name == "eq", text(node, "right")?);
            match right.strip_prefix('#') {
                Some(value) => Condition::Is(left, equal, value.into()),
                None => Condition::Same(left, equal, right.into()),
            }
        }
    };
    Ok(if flag(node, "alias")? { Condition::Alias(plain.into()) } else { plain })
}

/// The one condition among an element's children, if it has any.
fn guard(node: Node<'_, '_>) -> Result<Option<Condition>, XmlError> {
    let mut all = children(node).filter(|&child| CONDITIONS.contains(&tag(child)));
    let first = all.next().map(condition).transpose()?;
    all.next().map_or(Ok(first), |second| Err(wrong(second, format!("<{}> takes one condition", tag(node)))))
}

/// Reads each child with this name.
fn each<'a, 't, T>(
    node: Node<'a, 't>,
    name: &str,
    read: impl FnMut(Node<'a, 't>) -> Result<T, XmlError>,
) -> Result<Vec<T>, XmlError> {
    children(node).filter(|&child| tag(child) == name).map(read).collect()
}

fn derived(node: Node<'_, '_>) -> Result<Derived, XmlError> {
    let case = |child| (tag(child) != "reserved").then(|| condition(child)).transpose();
    let mut cases: Vec<_> = children(node).map(case).collect::<Result<_, _>>()?;
    cases.truncate(cases.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    Ok(Derived { start: required(node, "start")?, size: required(node, "size")?, cases })
}

fn modifier(node: Node<'_, '_>) -> Result<Modifier, XmlError> {
    let choice = |child: Node<'_, '_>| {
        let name: String = child.children().filter(Node::is_text).filter_map(|part| part.text()).collect();
        let choice = Choice { name: name.trim().into(), pseudo: flag(child, "pseudo")? };
        Ok((tag(child) == "opt").then_some(choice))
    };
    let mut choices: Vec<_> = children(node).map(choice).collect::<Result<_, _>>()?;
    // One bit that lists no values is a flag, which is named after the modifier unless `opt` names it.
    let flag_name = node.attribute("name").filter(|_| optional::<u8>(node, "size") == Ok(Some(1)));
    if let Some(only) = node.attribute("opt").or(flag_name).filter(|_| choices.is_empty()) {
        choices = ["none", only.trim()].map(|name| Some(Choice { name: name.into(), pseudo: false })).into();
    }
    let none = choices.iter().flatten().any(|choice| choice.name == "none").then_some("none");
    let default = node.attribute("default").or(none).map(|default| default.trim().to_owned());
    let (name, start, size) = (text(node, "name")?.into(), optional(node, "start")?, required(node, "size")?);
    Ok(Modifier { name, start, size, choices, default, pseudo: flag(node, "pseudo")? })
}

fn swap(node: Node<'_, '_>) -> Result<Swap, XmlError> {
    let rewrites = each(node, "rewrite", |rewrite| {
        let map = each(rewrite, "map", |map| Ok((text(map, "from")?.into(), text(map, "to")?.into())))?;
        Ok(Rewrite { modifier: text(rewrite, "name")?.into(), map })
    })?;
    let when = guard(node)?.ok_or_else(|| wrong(node, "<swap> needs a condition"))?;
    Ok(Swap { sources: [required(node, "left")?, required(node, "right")?], when, rewrites })
}

fn pattern(node: Node<'_, '_>) -> Result<Encoding, XmlError> {
    let (mask, exact) = (required(node, "mask")?, required(node, "exact")?);
    Ok(Encoding { mask, exact, when: None, copies: Vec::new(), derived: Vec::new() })
}

fn encoding(node: Node<'_, '_>) -> Result<Encoding, XmlError> {
    let copies = each(node, "copy", |copy| Ok((text(copy, "name")?.into(), required(copy, "start")?)))?;
    Ok(Encoding { when: guard(node)?, copies, derived: each(node, "derived", derived)?, ..pattern(node)? })
}

fn entry(node: Node<'_, '_>) -> Result<Entry, XmlError> {
    let (signed, name) = Unit::split(text(node, "name")?);
    let unit = match (signed, node.attribute("unit").map(str::trim)) {
        // The unit of a pseudo-instruction means nothing. Later versions have `NONE`, which Mesa reads as ADD.
        (None, named) if named != Some("fma") && flag(node, "pseudo")? => Some(Unit::Add),
        (_, None) => signed,
        (_, Some(named)) => Unit::ALL.into_iter().find(|&unit| unit.name() == named && signed.unwrap_or(unit) == unit),
    };
    let unit =
        unit.ok_or_else(|| wrong(node, format!("{name} needs one unit: `*` or unit=\"fma\", or `+` or unit=\"add\"")))?;
    let mut entry = Entry::new(unit, name);
    for attribute in node.attributes().filter(|one| !["name", "unit", "mask", "exact"].contains(&one.name())) {
        // A snapshot has each attribute as one word.
        let value = attribute.value().split_whitespace().collect::<Vec<_>>().join(",");
        entry.attributes.extend((value != "false").then(|| (attribute.name().replace('-', "_"), value)));
    }
    for source in each(node, "src", Ok)? {
        let start = optional(source, "start")?.unwrap_or((entry.sources.len() as u8).saturating_mul(3));
        let (allowed, pseudo) = (optional(source, "mask")?.unwrap_or(u8::MAX), flag(source, "pseudo")?);
        entry.sources.push(Source { start, allowed, pseudo });
    }
    entry.immediates = each(node, "immediate", |node| {
        let (name, start, size) = (text(node, "name")?.into(), optional(node, "start")?, required(node, "size")?);
        Ok(Immediate { name, start, size, pseudo: flag(node, "pseudo")? })
    })?;
    (entry.modifiers, entry.swaps) = (each(node, "mod", modifier)?, each(node, "swap", swap)?);
    (entry.derived, entry.encodings) = (each(node, "derived", derived)?, each(node, "encoding", encoding)?);
    if entry.encodings.is_empty() && (node.has_attribute("mask") || node.has_attribute("exact")) {
        entry.encodings.push(pattern(node)?);
    }
    Ok(entry)
}

/// Reads the file, in UTF-8 or UTF-16.
pub fn read(bytes: &[u8]) -> Result<Description, XmlError> {
    let text = decode(bytes);
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&text, options).map_err(|error| {
        let cut = matches!(error, roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode);
        let line = if cut { text.lines().count() as u32 } else { error.pos().row };
        XmlError { line, cause: format!("the XML is {}: {error}", if cut { "cut short" } else { "malformed" }) }
    })?;
    let (root, mut skipped) = (document.root_element(), Vec::new());
    if tag(root) != "bifrost" {
        return Err(wrong(root, format!("this is not Bifrost's ISA.xml: its root is <{}>", tag(root))));
    }
    survey(root, 0, &mut skipped)?;
    let nodes = each(root, "ins", Ok)?;
    if nodes.is_empty() {
        return Err(wrong(root, "<bifrost> has no instruction"));
    }
    let table = Table::new(each(root, "ins", entry)?).map_err(|(index, cause)| wrong(nodes[index], cause))?;
    Ok(Description { table, skipped })
}
