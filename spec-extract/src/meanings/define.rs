//! Decides where one opcode's meaning comes from, and lowers it.

use waveproof_pseudocode::{Block, Context, Error, Signature, Ty, fingerprint, parse_block};
use waveproof_semantics::Arch;
use waveproof_semantics::definition::{Body, Definition, Meaning, Origin};
use waveproof_semantics::ir::FloatFormat;
use waveproof_semantics::isa::{Field, Isa, Opcode, Operand, ValueType};

use super::rule::{Kind, Rule, single_issue_name};
use super::{Sources, place, untyped};
use crate::manual::{BlockOrigin, Entry, Manual};
use crate::tables;

/// The entry whose pseudocode an opcode takes. RDNA3 describes the halves of a dual issue only in prose.
pub(super) fn entry<'a>(manual: &'a Manual, opcode: &Opcode) -> Option<&'a Entry> {
    let own = tables::entry(manual, opcode);
    let single =
        || manual.instructions.iter().find(|entry| entry.name.eq_ignore_ascii_case(&single_issue_name(opcode)));
    let borrowed = own.filter(|own| opcode.format.is_dual() && own.pseudocode.is_empty()).and_then(|_| single());
    borrowed.or(own)
}

/// The hash by which an erratum names the block that it replaces.
pub(super) fn pin(entry: &Entry) -> String {
    fingerprint(&entry.pseudocode_text())
}

fn language_type(operand: &Operand) -> Ty {
    let width = operand.ty.bits().into();
    match operand.ty {
        ValueType::F16 => Ty::float(FloatFormat::F16),
        ValueType::F32 => Ty::float(FloatFormat::F32),
        ValueType::F64 => Ty::float(FloatFormat::F64),
        ValueType::I16 | ValueType::I32 | ValueType::I64 => Ty::signed(width),
        _ => Ty::unsigned(width),
    }
}

/// What an instruction takes and gives when another calls it.
fn signature(isa: &Isa, name: &str) -> Option<Signature> {
    let opcode = isa.opcode(isa.named(name).next()?);
    let sources = [Field::Src0, Field::Src1, Field::Src2].into_iter().filter_map(|field| opcode.operand(field));
    Some(Signature {
        parameters: sources.map(language_type).collect(),
        result: Some(language_type(opcode.operand(Field::Dst)?)),
    })
}

impl Sources {
    pub(super) fn meaning<'a>(
        &self,
        manual: &Manual,
        isa: &Isa,
        opcode: &Opcode,
        sibling: &dyn Fn(Arch) -> &'a Isa,
    ) -> Result<Meaning, String> {
        let matching: Vec<(&Rule, Vec<String>)> =
            self.rules.iter().filter_map(|rule| Some((rule, rule.matches(isa.arch(), opcode)?))).collect();
        let of = |kind| matching.iter().map(|(rule, _)| *rule).filter(move |rule| rule.kind == kind);
        if let Some(rule) = of(Kind::Exclude).next() {
            return Ok(Meaning::OutOfScope(rule.texts("reason").join(" ")));
        }
        let entry = entry(manual, opcode);
        let about = format!("{} ({})", opcode.name, opcode.format);
        let mut replacements = matching.iter().filter(|(rule, _)| rule.is_function() && rule.kind != Kind::Saturate);
        let mut lender = None;
        let (origin, body) = match (replacements.next(), replacements.next(), entry) {
            (Some(_), Some((second, _)), _) => return Err(self.blame(second, format!("{about} is already defined"))),
            (Some((rule, arguments)), ..) => {
                let printed =
                    entry.filter(|entry| !entry.pseudocode.is_empty()).map(|entry| (entry.position, pin(entry)));
                if let Some((position, hash)) =
                    printed.filter(|(_, hash)| !rule.words("replaces").any(|pinned| pinned == hash))
                {
                    return Err(self.blame(
                        rule,
                        format!("this does not replace {hash}, the block of {about} at {position}; read that again"),
                    ));
                }
                let call = format!("{}({})", rule.declaration.label, arguments.join(", "));
                let blame = |error: Error| self.blame(rule, format!("for {about}: {error}"));
                let body = self.lower(isa, opcode, &matching, &parse_block(&call).map_err(blame)?, &blame)?;
                (if rule.kind == Kind::Erratum { Origin::Erratum } else { Origin::Ours }, body)
            }
            (None, _, Some(Entry { block_origin: BlockOrigin::Sibling { arch, name, .. }, .. })) => {
                let other = sibling(*arch);
                let meaning =
                    other.named(&name.to_ascii_lowercase()).next().and_then(|id| other.opcode(id).body.parse().ok());
                match meaning {
                    Some(Meaning::Defined(definition)) => (Origin::Restored, definition.body),
                    _ => return Err(format!("{about} takes its meaning from {arch}, whose snapshots lack it")),
                }
            }
            (None, _, Some(entry))
                if !entry.pseudocode.is_empty() && !of(Kind::Erratum).any(|rule| rule.asks_for("borrow")) =>
            {
                let text = entry.pseudocode_text();
                let blame = |error: Error| {
                    let line = error.span.line(&text).min(entry.pseudocode.len() - 1);
                    format!(
                        "{}: {about}, line {} of its pseudocode: {error}",
                        entry.pseudocode[line].position,
                        line + 1
                    )
                };
                let body = self.lower(isa, opcode, &matching, &parse_block(&text).map_err(blame)?, &blame)?;
                (
                    if matches!(entry.block_origin, BlockOrigin::Twin { .. }) {
                        Origin::Restored
                    } else {
                        Origin::Manual
                    },
                    body,
                )
            }
            _ => match (self.untyped(isa, opcode, entry, &matching), self.borrow(isa, opcode, &matching, sibling)?) {
                (Some(body), loan) if loan.is_none() || !self.prefers_borrowing => (Origin::Manual, body),
                (_, Some((from, body))) => {
                    lender = Some(from);
                    (Origin::Borrowed, body)
                }
                _ => return Err(format!("{about} has neither pseudocode nor a definition of ours")),
            },
        };
        Ok(Meaning::Defined(Box::new(Definition {
            origin,
            lender,
            errata: of(Kind::Erratum).map(|rule| rule.declaration.label.clone()).collect(),
            flags: matching.iter().flat_map(|(rule, _)| rule.flags.clone()).collect(),
            saturation: of(Kind::Saturate)
                .next()
                .filter(|_| opcode.takes(Field::Clamp))
                .map(|rule| rule.declaration.label.clone()),
            body,
        })))
    }

    /// The meaning of an older manual's block, if it can be typed. One that needs an option of the lowering cannot, since
    /// those count on the later manuals' way of writing.
    fn untyped(
        &self,
        isa: &Isa,
        opcode: &Opcode,
        entry: Option<&Entry>,
        rules: &[(&Rule, Vec<String>)],
    ) -> Option<Body> {
        let entry = entry.filter(|entry| entry.block_origin == BlockOrigin::Untyped)?;
        let text = untyped::with_types(&entry.description.concat(), opcode)?;
        let is_plain = rules.iter().all(|(rule, _)| rule.texts("lowering").is_empty());
        self.lower(isa, opcode, rules, &parse_block(&text).ok().filter(|_| is_plain)?, &|_| String::new()).ok()
    }

    /// Lowers a block, after the statements of the attributes that apply.
    pub(super) fn lower(
        &self,
        isa: &Isa,
        opcode: &Opcode,
        rules: &[(&Rule, Vec<String>)],
        block: &Block,
        blame: &dyn Fn(Error) -> String,
    ) -> Result<Body, String> {
        let asks = |word| rules.iter().any(|(rule, _)| rule.asks_for(word));
        let callees = |name: &str| signature(isa, name);
        let context = Context {
            opcode: Some(opcode),
            memory: rules.iter().rev().find_map(|(rule, _)| rule.memory()),
            approximate: asks("approximate"),
            product: asks("product"),
            callees: Some(&callees),
            closed: false,
        };
        let attributes = rules.iter().filter(|(rule, _)| rule.kind == Kind::Attributes);
        let prologues: Vec<(&Rule, &Block)> =
            attributes.filter_map(|(rule, _)| Some((*rule, rule.declaration.body.as_ref()?))).collect();
        let blocks: Vec<&Block> = prologues.iter().map(|&(_, block)| block).chain([block]).collect();
        self.module.lower_instruction(&blocks, &context).map_err(|(number, error)| match prologues.get(number) {
            Some((rule, _)) => place(&self.files[rule.file], &error),
            None => blame(error),
        })
    }
}
