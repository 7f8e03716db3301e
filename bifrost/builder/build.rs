//! Bifrost's methods: two forms for each name, whichever units have it, and one for each family of types and sizes.

use std::collections::BTreeMap;

use waveproof_bifrost::{Entry, Fields, Modifier, text};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    Ok(generate().into_iter().try_for_each(|(name, text)| std::fs::write(folder.join(name), text))?)
}

/// A file in `OUT_DIR`, and its text.
type File = (String, String);

/// The values of each modifier, under its name without a source's number.
type Values = BTreeMap<&'static str, Vec<&'static str>>;

fn stem(modifier: &str) -> &str {
    modifier.trim_end_matches(|c: char| c.is_ascii_digit())
}

fn camel(name: &str) -> String {
    name.split('_').filter(|word| !word.is_empty()).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn variant(modifier: &str, value: &str) -> String {
    let prefix = if value.starts_with(|c: char| c.is_ascii_digit()) { stem(modifier) } else { "" };
    camel(&format!("{prefix}{value}"))
}

fn method_name(name: &str) -> String {
    name.to_lowercase().replace('.', "_")
}

/// The value that turns a modifier on, if it has no other but `none`.
fn flag(values: &Values, modifier: &str) -> Option<&'static str> {
    match values[stem(modifier)][..] {
        ["none", on] | [on, "none"] => Some(on),
        _ => None,
    }
}

/// What a call must give. The entries of one name agree in it.
#[derive(Clone, PartialEq)]
struct Shape {
    /// `None` for any number.
    destinations: Option<usize>,
    sources: Option<Vec<String>>,
    /// Those without a default.
    modifiers: Vec<&'static str>,
    immediates: Vec<&'static str>,
}

impl Shape {
    fn of(entries: &[&'static Entry]) -> Shape {
        let entry = entries[0];
        let staging = entry.attributes.get("staging").filter(|how| how.starts_with('r')).map(|_| "staging".to_owned());
        let sources = staging.into_iter().chain((0..entry.sources.len()).map(|index| format!("src{index}")));
        let needed =
            entries.iter().flat_map(|entry| &entry.modifiers).filter(|one| one.default.is_none() && !one.pseudo);
        let mut modifiers: Vec<&str> = needed.map(|modifier| modifier.name.as_str()).collect();
        modifiers.sort_unstable();
        modifiers.dedup();
        Shape {
            destinations: (!entry.is("variable_dests"))
                .then(|| entry.attributes.get("dests").map_or(1, |count| count.parse().expect("a count"))),
            sources: (!entry.is("variable_srcs")).then(|| sources.collect()),
            modifiers,
            immediates: entry.immediates.iter().filter(|one| !one.pseudo).map(|one| one.name.as_str()).collect(),
        }
    }

    /// The form with fresh destinations and the one with given ones. `name` is an expression for the instruction's name,
    /// which may use the parameters in `selectors`.
    fn methods(&self, method: &str, docs: &str, selectors: &str, name: &str) -> String {
        let (mut parameters, sources) = match &self.sources {
            None => (", sources: &[Operand]".to_owned(), "sources".to_owned()),
            Some(all) => (
                all.iter().map(|source| format!(", {source}: impl Into<Operand>")).collect(),
                format!("&[{}]", all.iter().map(|source| format!("{source}.into(), ")).collect::<String>()),
            ),
        };
        parameters.extend(self.modifiers.iter().map(|modifier| format!(", {modifier}: {}", camel(stem(modifier)))));
        parameters.extend(self.immediates.iter().map(|immediate| format!(", {immediate}: u32")));
        let modifiers: String = self.modifiers.iter().map(|one| format!("({one:?}, {one}.name()), ")).collect();
        let immediates: String = self.immediates.iter().map(|one| format!("({one:?}, {one}), ")).collect();
        let form = |suffix: &str, how: &str, given: String, destinations: String, result: &str| {
            format!(
                "#[doc = {:?}]\n#[track_caller]\npub fn {method}{suffix}(&self{selectors}{given}{parameters}) -> Inst<'_, {result}> {{\n    \
                 self.emit({name}, {destinations}, {sources}, &[{modifiers}], &[{immediates}])\n}}\n",
                docs.replacen("{}", how, 1)
            )
        };
        let (fresh, given) = (", into a fresh temporary", ", into a given destination");
        match self.destinations {
            Some(0) => form("", "", String::new(), "Vec::new()".into(), "()"),
            Some(count) => {
                let parameters = (0..count).map(|index| format!(", dest{index}: impl Into<Register>")).collect();
                let list: String = (0..count).map(|index| format!("dest{index}.into(), ")).collect();
                form("", fresh, String::new(), format!("self.temporaries({count})"), "Register")
                    + &form("_to", given, parameters, format!("vec![{list}]"), "Register")
            }
            None => {
                form("", fresh, ", count: usize".into(), "self.temporaries(count)".into(), "()")
                    + &form("_to", given, ", dests: &[Register]".into(), "dests.to_vec()".into(), "()")
            }
        }
    }
}

/// The letter of a name's type and the bits of one element: `f` and 16 for `FADD.v2f16`.
fn element(name: &str) -> Option<(char, u32)> {
    let ty = name.split_once('.')?.1;
    let ty = ty.strip_prefix('v').map_or(ty, |vector| vector.trim_start_matches(|c: char| c.is_ascii_digit()));
    Some((ty.chars().next()?, ty[1..].parse().ok()?))
}

/// The methods that choose among names that differ only after the dot, if those all take the same arguments.
fn family(stem: &str, members: &[(&str, Shape)]) -> Option<String> {
    let shape =
        &members.first().filter(|(_, first)| members.len() > 1 && members.iter().all(|(_, shape)| shape == first))?.1;
    let elements: Vec<(char, u32)> = members.iter().map(|(name, _)| element(name)).collect::<Option<_>>()?;
    let by_type = elements.iter().any(|(letter, _)| *letter != elements[0].0);
    let rows =
        members.iter().zip(elements).map(|((name, _), (letter, bits))| format!("({name:?}, {letter:?}, {bits}), "));
    let name =
        format!("Name::Among(&[{}], {}, bits)", rows.collect::<String>(), if by_type { "Some(ty)" } else { "None" });
    let names: Vec<String> = members.iter().map(|(name, _)| format!("`{name}`")).collect();
    let docs = format!("The `{stem}` whose elements have this many bits{{}}.\n\nIt is one of {}.", names.join(", "));
    Some(shape.methods(&method_name(stem), &docs, if by_type { ", ty: Type, bits: u32" } else { ", bits: u32" }, &name))
}

fn enums(values: &Values) -> String {
    let one = |(stem, values): (&&str, &Vec<&str>)| {
        let variants: String =
            values.iter().map(|value| format!("/// `{value}`\n{},\n", variant(stem, value))).collect();
        format!(
            "/// The values of `{stem}`. An instruction may take only some.\n#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]\n\
             #[non_exhaustive]\npub enum {name} {{\n{variants}}}\n\
             impl {name} {{\n/// The value's name.\npub fn name(self) -> &'static str {{ {values:?}[self as usize] }}\n}}\n",
            name = camel(stem)
        )
    };
    values.iter().filter(|(stem, _)| flag(values, stem).is_none()).map(one).collect()
}

/// The methods that chain: one for each modifier, and for each immediate that only a compiler's IR has.
fn chained(entries: &'static [Entry], values: &Values) -> String {
    let mut all = BTreeMap::new();
    for name in entries.iter().flat_map(|entry| &entry.modifiers).map(|modifier| &modifier.name) {
        let (parameter, value) = match flag(values, name) {
            Some(on) => (String::new(), format!("{on:?}")),
            None => (format!(", value: {}", camel(stem(name))), "value.name()".into()),
        };
        all.insert(name, format!("(self{parameter}) -> Self {{ self.modifier({name:?}, {value}) }}"));
    }
    for name in entries.iter().flat_map(|entry| &entry.immediates).filter(|one| one.pseudo).map(|one| &one.name) {
        all.insert(name, format!("(self, value: u32) -> Self {{ self.immediate({name:?}, value) }}"));
    }
    all.iter().map(|(name, rest)| format!("/// Sets `{name}`.\npub fn {name}{rest}\n")).collect()
}

/// A call that should give these fields of an entry, through the form that takes destinations if `given`.
fn call(entry: &Entry, shape: &Shape, fields: &Fields<u32>, values: &Values, given: bool) -> String {
    let choice = |(modifier, &number): (&'_ Modifier, &u32)| modifier.choice(number).unwrap_or_default().to_owned();
    let typed = |modifier: &str, value: &str| format!("{}::{}", camel(stem(modifier)), variant(modifier, value));
    let given = given && shape.destinations != Some(0);
    let mut arguments: Vec<String> = match shape.destinations {
        None => vec![if given { "&[r(0)]" } else { "1" }.into()],
        Some(count) => (0..if given { count } else { 0 }).map(|index| format!("r({index})")).collect(),
    };
    let sources = shape.sources.as_ref().map(|all| (0..all.len()).map(|index| format!("r({})", 8 + index)).collect());
    arguments.extend(sources.unwrap_or(vec!["&[r(8).into()]".to_owned()]));
    let mut chain = String::new();
    let mut set: Vec<_> =
        entry.modifiers.iter().zip(&fields.modifiers).filter(|(modifier, _)| !modifier.pseudo).collect();
    set.sort_by_key(|(modifier, _)| &modifier.name);
    for (name, value) in set.into_iter().map(|one| (one.0.name.as_str(), choice(one))) {
        match flag(values, name) {
            _ if shape.modifiers.contains(&name) => arguments.push(typed(name, &value)),
            Some(on) => chain.extend((value == on).then(|| format!(".{name}()"))),
            None => chain += &format!(".{name}({})", typed(name, &value)),
        }
    }
    let immediates = entry.immediates.iter().zip(&fields.immediates).filter(|(immediate, _)| !immediate.pseudo);
    arguments.extend(immediates.map(|(_, value)| value.to_string()));
    format!(
        "|b| {{ b.{}{}({}){chain}; }}",
        method_name(&entry.name),
        if given { "_to" } else { "" },
        arguments.join(", ")
    )
}

/// For `tests/bifrost.rs`, both forms of each encoding with the word that they should give, and of each
/// pseudo-instruction.
fn calls(entry: &Entry, shape: &Shape, values: &Values) -> String {
    let first = Fields {
        sources: Vec::new(),
        modifiers: entry.modifiers.iter().map(|modifier| modifier.numbers()[0]).collect(),
        immediates: vec![1; entry.immediates.len()],
    };
    let samples: Vec<(Option<u32>, Fields<u32>)> = match entry.is_pseudo() {
        true => vec![(None, first)],
        false => entry
            .encodings
            .iter()
            .filter_map(|one| waveproof_bifrost::table().specimen(entry, one))
            .map(|(word, fields)| (Some(word), fields))
            .collect(),
    };
    let row = |(word, fields): &(Option<u32>, Fields<u32>)| {
        let forms = [false, true].map(|given| call(entry, shape, fields, values, given)).join(", ");
        format!("(Unit::{:?}, {:?}, {word:?}, [{forms}]),\n", entry.unit, entry.name)
    };
    samples.iter().map(row).collect()
}

fn generate() -> Vec<File> {
    let entries = waveproof_bifrost::table().entries();
    let (mut values, mut by_name) = (Values::new(), BTreeMap::<&str, Vec<&Entry>>::new());
    for entry in entries {
        by_name.entry(&entry.name).or_default().push(entry);
        for modifier in &entry.modifiers {
            let known = values.entry(stem(&modifier.name)).or_default();
            for choice in modifier.choices.iter().flatten() {
                known.extend((!known.contains(&choice.name.as_str())).then_some(choice.name.as_str()));
            }
        }
    }
    let (mut methods, mut tests, mut families) = (String::new(), String::new(), BTreeMap::<&str, Vec<_>>::new());
    for (&name, entries) in &by_name {
        let (shape, listing) =
            (Shape::of(entries), entries.iter().map(|entry| text::render_entry(entry)).collect::<String>());
        let docs = format!("`{name}`{{}}.\n\n```text\n{listing}```");
        methods += &shape.methods(&method_name(name), &docs, "", &format!("Name::Exact({name:?})"));
        tests.extend(entries.iter().map(|entry| calls(entry, &shape, &values)));
        families.entry(name.split('.').next().unwrap_or(name)).or_default().push((name, shape));
    }
    methods.extend(families.iter().filter_map(|(stem, members)| family(stem, members)));
    let code = format!("impl Builder {{\n{methods}}}\nimpl<R> Inst<'_, R> {{\n{}}}\n", chained(entries, &values));
    let tests = format!("&[\n{tests}]");
    [("bifrost.rs", code), ("bifrost_enums.rs", enums(&values)), ("bifrost_calls.rs", tests)]
        .map(|(name, text)| (name.into(), text))
        .into()
}
