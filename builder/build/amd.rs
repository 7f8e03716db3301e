//! The methods of AMD's instructions. One that each of [`CORE`] knows by the same name or alias, with the same
//! types, goes on the shared builder, and any other on its architecture's.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_semantics::isa::text::render_operand;
use waveproof_semantics::isa::{Access, Class, Field, Format, Isa, Opcode, OpcodeId, Operand, Trait, ValueType};
use waveproof_semantics::{Arch, Feature};

use crate::{File, calls};

/// The architectures whose common instructions make up the shared builder. With all twelve, few would be left.
const CORE: [Arch; 5] = [Arch::Rdna3, Arch::Rdna35, Arch::Rdna4, Arch::Cdna3, Arch::Cdna4];

/// One mnemonic of one architecture.
pub(crate) struct Method {
    pub(crate) isa: &'static Isa,
    /// The form that allows the most: the long one of twins.
    pub(crate) id: OpcodeId,
    /// The short form first.
    forms: Vec<&'static Opcode>,
    /// Everything but the docs, with `NAME` for its name.
    code: String,
}

/// The operands that the text has.
pub(crate) fn visible(opcode: &Opcode) -> impl Iterator<Item = &Operand> {
    opcode.operands.iter().filter(|operand| !operand.class.is_hidden())
}

/// The type in `class` that says what an operand accepts in any of the forms. What only some forms accept, or only
/// with certain other operands, is left to the legality check.
fn class(isa: &Isa, opcode: &Opcode, operand: &Operand) -> String {
    let [narrow, dwords] = [operand.wave32_bits, operand.bits].map(|bits| bits.div_ceil(32));
    let halved = operand.bits == 16 && opcode.has(Trait::True16);
    let data = if isa.arch().has(Feature::UnifiedAgprs) { "Av" } else { "V" };
    let sized = match operand.class {
        _ if operand.ty == ValueType::Mask => return "Lanes".into(),
        Class::Source | Class::NoLiteral if halved => return "Any16".into(),
        Class::Vgpr if halved => return "V16".into(),
        Class::Vgpr if narrow != dwords => return format!("Matrix<{dwords}, {narrow}>"),
        Class::VgprOrInline => return format!("MatrixOrConstant<{dwords}, {narrow}>"),
        Class::GlobalAddress => return "GlobalAddress".into(),
        Class::BufferAddress => return "BufferAddress".into(),
        Class::ImageAddress => return "ImageAddress".into(),
        Class::ImageData | Class::GatherData => return "Tuple".into(),
        Class::AvByFormat => return "AvTuple".into(),
        Class::Literal | Class::Constant => return "Literal".into(),
        Class::Label => return "Branch".into(),
        Class::Waitcnt => return "Counters".into(),
        Class::Sendmsg => return "Messages".into(),
        class if class.is_immediate() => return "Immediate".into(),
        Class::Source | Class::NoLiteral => "Any",
        Class::ScalarSource | Class::ScalarOrInline | Class::M0OrInline | Class::SmemOffset => "Scalar",
        Class::Sgpr | Class::SgprData | Class::Null => "S",
        Class::SgprOrOff | Class::OptionalSgpr | Class::FlatBase => "SOrOff",
        Class::Vgpr => "V",
        Class::Agpr => "A",
        Class::Av => "Av",
        Class::AvOrInline => "AvOrConstant",
        Class::BufferData if !opcode.takes(Field::Lds) => data,
        Class::BufferData | Class::Returned => &format!("{data}OrOff"),
        Class::ScratchAddress | Class::ExportSource => "VOrOff",
        other => panic!("{}: the builder has no type for the class `{other}`", opcode.name),
    };
    format!("{sized}<{dwords}>")
}

fn code(isa: &Isa, opcode: &Opcode) -> String {
    let accumulates = opcode.operands.iter().any(|operand| operand.class == Class::Tied);
    let (mut generics, mut parameters, mut arguments, mut results) = (vec![], vec![], vec![], String::new());
    for (index, operand) in visible(opcode).enumerate() {
        let (name, class) = (operand.field.name(), class(isa, opcode, operand));
        if operand.class == Class::OptionalNumber {
            arguments.push("0.raw()".to_owned());
        } else if index == generics.len()
            && (operand.access == Access::Write || (index, operand.access != Access::Read) == (0, true))
        {
            let letter = ["D", "C"][index];
            let is_read = operand.access != Access::Write || accumulates;
            generics.push(format!("{letter}: Out<{class}>{}", if is_read { " + Operand" } else { "" }));
            parameters.push(format!(", {name}: {letter}"));
            arguments.push(format!("{name}.place()"));
            results += &format!(", {letter}::Result");
        } else {
            parameters.push(format!(", {name}: impl In<{class}>"));
            arguments.push(format!("{name}.raw()"));
        }
    }
    let kind = match opcode.format {
        Format::Vopd | Format::Vopd3 => "Plain",
        format if format.is_scalar_alu() => "Plain",
        format if format.is_vector_alu() => "Alu",
        _ => "Memory",
    };
    let generics = generics.join(", ");
    let (parameters, arguments) = (parameters.concat(), arguments.join(", "));
    format!(
        "#[track_caller]\npub fn NAME<{generics}>(&self{parameters}) -> Inst<'_, {kind}{results}> {{\n    \
         self.emit(\"NAME\", &[{arguments}]).typed()\n}}\n"
    )
}

fn methods(isa: &'static Isa) -> BTreeMap<&'static str, Method> {
    let mut all = BTreeMap::new();
    for (id, opcode) in isa.opcodes() {
        all.entry(opcode.mnemonic()).or_insert_with(|| {
            let forms = [Some(opcode), opcode.twin.map(|twin| isa.opcode(twin))].into_iter().flatten().collect();
            let id = opcode.twin.unwrap_or(id);
            Method { isa, id, forms, code: code(isa, isa.opcode(id)) }
        });
    }
    all
}

/// A method with its docs, from each architecture that it serves.
fn documented(name: &str, each: &[&Method]) -> String {
    let first = each[0].isa.opcode(each[0].id);
    let operands: Vec<String> = visible(first).map(|operand| format!(" {}", operand.field)).collect();
    let mut docs = format!("`{name}{}`\n\n", operands.join(","));
    for Method { isa, forms, .. } in each {
        let places: Vec<String> = forms.iter().map(|form| format!("{} opcode {}", form.format, form.number)).collect();
        let source = if forms[0].source.is_empty() { "not in the manual" } else { &forms[0].source };
        docs += &format!("- {}: `{}`, {}; {source}.\n", isa.arch(), forms[0].mnemonic(), places.join(", "));
    }
    let operands: Vec<String> = first.operands.iter().map(render_operand).collect();
    let modifiers = first.modifiers.iter().map(|(field, _)| field.name());
    let modifiers: Vec<&str> =
        modifiers.chain(each[0].forms[0].variants.iter().map(|variant| variant.name())).collect();
    docs += &format!("\nOn {}:\n\n```text\n", each[0].isa.arch());
    for (heading, list) in [("operands", operands.join(", ")), ("modifiers", modifiers.join(", "))] {
        docs.extend((!list.is_empty()).then(|| format!("{heading}: {list}\n")));
    }
    docs += &format!("{}\n```", each[0].forms[0].body.trim_end());
    let aliases = first.aliases.iter().chain([&first.name]).filter(|alias| *alias != name);
    let aliases: String = aliases.map(|alias| format!("#[doc(alias = {alias:?})]\n")).collect();
    format!("#[doc = {docs:?}]\n{aliases}{}", each[0].code.replace("NAME", name))
}

/// The method that each architecture has under this name or this alias, if they all have the same types.
fn everywhere<'a>(all: &'a [BTreeMap<&str, Method>], name: &str) -> Option<Vec<&'a Method>> {
    let is_alias = |method: &&Method| method.forms[0].aliases.iter().any(|alias| alias == name);
    let each = all.iter().map(|methods| methods.get(name).or_else(|| methods.values().find(is_alias)));
    each.collect::<Option<Vec<_>>>().filter(|each| each.iter().all(|method| method.code == each[0].code))
}

pub(crate) fn generate() -> Vec<File> {
    let core = CORE.map(|arch| methods(waveproof_snapshots::isa(arch)));
    let names: BTreeSet<&str> = core.iter().flat_map(|methods| methods.keys().copied()).collect();
    let shared: BTreeMap<&str, Vec<&Method>> =
        names.into_iter().filter_map(|name| Some((name, everywhere(&core, name)?))).collect();
    let (mut files, mut tests) = (Vec::new(), String::new());
    for &arch in Arch::ALL {
        let module = &arch.name().replace('.', "_");
        if std::env::var_os(format!("CARGO_FEATURE_{}", module.to_uppercase())).is_none() {
            continue;
        }
        let methods = methods(waveproof_snapshots::isa(arch));
        let own =
            methods.iter().filter(|(name, method)| shared.get(*name).is_none_or(|each| each[0].code != method.code));
        let own: String = own.map(|(name, method)| documented(name, &[method])).collect();
        files.push((format!("{module}.rs"), format!("impl Builder {{\n{own}}}")));
        tests += &calls::test(arch, module, methods.values());
    }
    let shared: String = shared.iter().map(|(name, each)| documented(name, each)).collect();
    files.push(("amd.rs".into(), format!("impl Builder {{\n{shared}}}")));
    files.push(("amd_calls.rs".into(), tests));
    files
}
