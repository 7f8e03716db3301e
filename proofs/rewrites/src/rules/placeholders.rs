//! Gives each placeholder a class, a width and registers of its own.

use std::collections::{BTreeMap, BTreeSet};

use waveproof_encoding::Codec;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Class, Operand, ValueType};
use waveproof_semantics::{Target, WaveSize};

use super::line::Written;
use super::named;
use super::term::{Node, Part, Placeholder, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Vgpr,
    Agpr,
    Sgpr,
    Mask,
}

/// The class and the number of registers that a word such as `sgpr64` declares.
pub(super) fn declared(word: &str) -> Option<(Kind, u8)> {
    let kinds = [("vgpr", Kind::Vgpr), ("agpr", Kind::Agpr), ("sgpr", Kind::Sgpr)];
    if word == "mask" {
        return Some((Kind::Mask, 1));
    }
    let (kind, bits) = kinds.into_iter().find_map(|(name, kind)| Some((kind, word.strip_prefix(name)?)))?;
    let bits: u32 = if bits.is_empty() { 32 } else { bits.parse().ok()? };
    (bits.is_multiple_of(32) && (32..=1024).contains(&bits)).then_some((kind, (bits / 32) as u8))
}

/// The operands that an instruction's text lists, in the form that has the most.
pub(super) fn visible_operands<'a>(codec: &Codec<'a>, written: &Written) -> Vec<&'a Operand> {
    let Some(opcode) = codec.opcode_named(&written.mnemonic).map(|id| codec.isa().opcode(id)) else {
        return Vec::new();
    };
    let visible =
        |operands: &'a [Operand]| operands.iter().filter(|operand| !operand.class.is_hidden()).collect::<Vec<_>>();
    let twin = opcode
        .twin
        .map(|twin| visible(&codec.isa().opcode(twin).operands))
        .filter(|twin| twin.len() == written.operands.len());
    let mut operands = twin.unwrap_or_else(|| visible(&opcode.operands));
    if operands.len() > written.operands.len() {
        operands.retain(|operand| !matches!(operand.class, Class::Returned | Class::Exec));
    }
    operands
}

#[derive(Clone, Debug)]
struct Shape {
    kind: Kind,
    dwords: u8,
    is_declared: bool,
}

#[derive(Default)]
pub(super) struct Placeholders {
    shapes: BTreeMap<String, Shape>,
    /// In the order of their first use.
    order: Vec<String>,
    pub(super) registers: BTreeMap<String, Vec<Reg>>,
}

impl Placeholders {
    pub(super) fn declare(&mut self, name: &str, kind: Kind, dwords: u8) {
        self.shapes.insert(name.to_owned(), Shape { kind, dwords, is_declared: true });
    }

    /// Sets only the class, for `any`.
    pub(super) fn set_kind(&mut self, name: &str, kind: Kind) {
        self.shapes.entry(name.to_owned()).and_modify(|shape| shape.kind = kind);
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.shapes.contains_key(name)
    }

    /// Whether a term's first placeholder is one that `alias` has put in the registers of another.
    pub(super) fn is_shared(&self, term: &Term) -> bool {
        let own = term.placeholders().next().and_then(|it| self.registers.get(&it.name));
        self.registers.values().filter(|&run| Some(run) == own).count() > 1
    }

    /// The placeholder that was given a register.
    pub(super) fn owner(&self, reg: Reg) -> Option<&str> {
        self.registers.iter().find(|(_, run)| run.contains(&reg)).map(|(name, _)| name.as_str())
    }

    pub(super) fn is_mask(&self, name: &str) -> bool {
        self.shapes.get(name).is_some_and(|shape| shape.kind == Kind::Mask)
    }

    /// Learns from an instruction. A placeholder is a VGPR unless one of its uses needs something else.
    pub(super) fn observe(&mut self, codec: &Codec<'_>, written: &Written) {
        let operands = visible_operands(codec, written);
        for (position, term) in written.operands.iter().enumerate() {
            let (kind, dwords) = operands.get(position).map_or((Kind::Vgpr, 1), |operand| {
                let bits = if codec.wave() == WaveSize::W32 { operand.wave32_bits } else { operand.bits };
                let dwords = bits.div_ceil(32).max(1) as u8;
                match operand.class {
                    _ if operand.ty == ValueType::Mask => (Kind::Mask, 1),
                    Class::ScalarSource
                    | Class::ScalarOrInline
                    | Class::Sgpr
                    | Class::SgprData
                    | Class::SgprOrOff
                    | Class::SmemOffset => (Kind::Sgpr, dwords),
                    Class::Agpr => (Kind::Agpr, dwords),
                    Class::GlobalAddress => {
                        (Kind::Vgpr, if written.operands.iter().any(|it| it.is_name("off")) { 2 } else { 1 })
                    }
                    Class::BufferAddress => {
                        let used = written.modifiers.iter().filter(|it| it.is_flag("idxen") || it.is_flag("offen"));
                        (Kind::Vgpr, used.count().max(1) as u8)
                    }
                    _ => (Kind::Vgpr, dwords),
                }
            });
            for Placeholder { name, part } in term.placeholders() {
                let dwords = part.map_or(dwords, Part::least_dwords);
                let shape = self.shapes.entry(name.to_owned()).or_insert(Shape { kind, dwords, is_declared: false });
                if !shape.is_declared {
                    (shape.kind, shape.dwords) = (shape.kind.max(kind), shape.dwords.max(dwords));
                }
                if !self.order.contains(name) {
                    self.order.push(name.to_owned());
                }
            }
        }
    }

    /// Chooses registers that no text names itself. `aliases` lists the placeholders that share those of another.
    pub(super) fn allocate<'a>(
        &mut self,
        target: Target,
        texts: impl Iterator<Item = &'a str>,
        aliases: &[(&str, &str)],
    ) -> Result<(), String> {
        let mut taken: BTreeSet<Reg> = BTreeSet::new();
        for text in texts.filter(|_| !self.shapes.is_empty()) {
            taken.extend(named::registers(text, target)?);
        }
        let unused = self.shapes.keys().filter(|name| !self.order.contains(name));
        let size = |shape: &Shape| {
            if shape.kind == Kind::Mask { target.wave().lanes() as u16 / 32 } else { shape.dwords.into() }
        };
        for name in self.order.iter().chain(unused).filter(|name| aliases.iter().all(|(alias, _)| alias != name)) {
            let (shape, dwords) = (&self.shapes[name], size(&self.shapes[name]));
            let reg = |index: u16| match shape.kind {
                Kind::Vgpr => Reg::Vgpr(index),
                Kind::Agpr => Reg::Vgpr(Reg::FIRST_ACC + index),
                Kind::Sgpr | Kind::Mask => Reg::Sgpr(index as u8),
            };
            let starts = (0..=if shape.kind >= Kind::Sgpr { 100 } else { 256 } - dwords)
                .step_by(usize::from(dwords.next_power_of_two().min(4)));
            let free = starts
                .map(|start| (start..start + dwords).map(reg).collect::<Vec<_>>())
                .find(|run| run.iter().all(|reg| !taken.contains(reg)));
            let run = free.ok_or("there are too many placeholders")?;
            taken.extend(&run);
            self.registers.insert(name.clone(), run);
        }
        for &(name, other) in aliases {
            let form = |name: &str| self.shapes.get(name).map(|shape| (shape.kind.min(Kind::Sgpr), size(shape)));
            let run = self.registers.get(other).filter(|_| form(name) == form(other));
            let run =
                run.ok_or_else(|| format!("{name} and {other} differ in class or width, so they cannot be aliased"))?;
            self.registers.insert(name.to_owned(), run.clone());
        }
        Ok(())
    }

    /// The term with registers in the place of placeholders and their parts.
    pub(super) fn substitute(&self, mut term: Term, target: Target) -> Result<Term, String> {
        for node in term.leaves_mut() {
            let Node::Placeholder(Placeholder { name, part }) = node else { continue };
            let all =
                self.registers.get(name).ok_or_else(|| format!("{name} is in no instruction, and is not declared"))?;
            let (first, last) = part.map_or((0, all.len() as u8 - 1), Part::bounds);
            let run = all.get(first.into()..=last.into());
            let run = run.ok_or_else(|| format!("{name} has only {} registers", all.len()))?;
            *node = Node::Registers { first: run[0], last: run[run.len() - 1], arch: target.arch() };
        }
        Ok(term)
    }

    /// What to call each register in a report.
    pub(super) fn names(&self) -> BTreeMap<Reg, String> {
        let mut names = BTreeMap::new();
        for (name, run) in &self.registers {
            names.extend(run.iter().enumerate().map(|(index, &reg)| match run.len() {
                1 => (reg, name.clone()),
                2 => (reg, format!("{name}.{}", ["lo", "hi"][index])),
                _ => (reg, format!("{name}.[{index}]")),
            }));
        }
        names
    }
}
