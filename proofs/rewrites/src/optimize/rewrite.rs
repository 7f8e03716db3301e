//! Turns rules into rewrites of terms: one for each live register that a rule's left side computes.

use std::collections::BTreeMap;
use std::rc::Rc;

use waveproof_semantics::ir::{Graph, Op, Reg, Value};
use waveproof_semantics::isa::Field;
use waveproof_semantics::lift::Symbolic;
use waveproof_semantics::{Arch, Mode};

use super::form::{Form, Forms, Source};
use super::range::Formulas;
use crate::cost::cycles;
use crate::rules::{Applied, Instance, Rule};
use waveproof_prover::{Equality, Error, Program};

/// The most operations in a pattern, written out as a tree.
const MAX_PATTERN: usize = 40;

/// An expression over a rule's constants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Computed {
    pub(super) value: Value,
    /// Its variable, if it has just one. A match tries the bits that it finds as that variable's value.
    pub(super) variable: Option<Value>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Pattern {
    /// What a register of the rule holds on entry.
    Input(Reg),
    Const(u32),
    Computed(Computed),
    /// A result of an operation, some of whose modifiers may be expressions.
    Result {
        form: Form,
        fields: Vec<(Field, Computed)>,
        index: usize,
        args: Vec<Rc<Pattern>>,
        size: usize,
    },
}

impl Pattern {
    fn size(&self) -> usize {
        if let Pattern::Result { size, .. } = self { *size } else { 0 }
    }

    fn cycles(&self, arch: Arch) -> usize {
        let Pattern::Result { form, args, .. } = self else { return 0 };
        cycles(arch, form.template.opcode()) + args.iter().map(|arg| arg.cycles(arch)).sum::<usize>()
    }

    fn reads(&self, reg: Reg) -> bool {
        match self {
            Pattern::Result { args, .. } => args.iter().any(|arg| arg.reads(reg)),
            other => *other == Pattern::Input(reg),
        }
    }

    fn inputs_are_among(&self, other: &Pattern) -> bool {
        match *self {
            Pattern::Result { ref args, .. } => args.iter().all(|arg| arg.inputs_are_among(other)),
            Pattern::Input(reg) => matches!(reg, Reg::EXEC_LO | Reg::EXEC_HI) || other.reads(reg),
            _ => true,
        }
    }
}

/// What the rewrites from one variant of a rule share.
pub(super) struct Conditions {
    pub(super) rule: String,
    pub(super) assumptions: Vec<Value>,
    pub(super) formulas: Formulas,
    mode: Mode,
    equality: Equality,
}

pub(super) struct Rewrite {
    pub(super) from: Rc<Pattern>,
    pub(super) to: Rc<Pattern>,
    /// The rule's other results that only a match of `from` can rewrite, since their own left sides lack an input.
    /// The low half of a 64-bit sum is one.
    pub(super) others: Vec<[Rc<Pattern>; 2]>,
    pub(super) conditions: Rc<Conditions>,
}

impl Rewrite {
    /// Whether the rule's mode and kind of equality are within these.
    pub(super) fn holds_in(&self, arch: Arch, mode: Mode, equality: Equality) -> bool {
        let Conditions { mode: needed, equality: relaxed, .. } = *self.conditions;
        needed.named_bits() & Mode::float_bits(arch) & !mode.named_bits() == 0
            && mode.register(arch) == mode.overridden_by(needed).register(arch)
            && (equality.any_nan || !relaxed.any_nan)
            && (equality.any_zero || !relaxed.any_zero)
    }
}

/// The rewrites that a rule gives on a target. Rules that are wrong, or only permitted, give none.
pub(super) fn rewrites(forms: &Forms, rule: &Rule) -> Result<Vec<Rewrite>, Error> {
    let mut all = Vec::new();
    // Terms have no registers, so the variants that only choose those would add nothing.
    for variant in rule.variants().iter().filter(|variant| !variant.is_optional() && !rule.expects_refutation) {
        if let Applied::Instance(instance) = rule.instantiate(variant, forms.target)? {
            all.extend(derive(forms, &rule.name, *instance).unwrap_or_default());
        }
    }
    Ok(all)
}

fn derive(forms: &Forms, name: &str, instance: Instance) -> Option<Vec<Rewrite>> {
    let Instance { comparison, before, after, .. } = instance;
    if !comparison.permissions.is_empty() || comparison.equality.active_lanes {
        return None;
    }
    let assumptions: Vec<Value> = comparison.assumptions.iter().map(|&(_, value)| value).collect();
    let mut reader = Reader { forms, graph: comparison.graph, roots: assumptions.clone() };
    let (before, after) = (reader.run(&before)?, reader.run(&after)?);
    let conditions = Rc::new(Conditions {
        rule: name.to_owned(),
        assumptions,
        formulas: Formulas::new(reader.graph, reader.roots),
        mode: comparison.mode,
        equality: comparison.equality,
    });
    let is_compared = |reg: Reg| {
        let parts = comparison.live.iter().filter(|live| live.reg == reg).map(|live| live.bits);
        !comparison.dead.contains(&reg) && parts.reduce(|a, b| a | b).is_none_or(|bits| bits == !0)
    };
    let sides = |(reg, from): (Reg, Rc<Pattern>)| {
        let to = after.get(&reg).cloned().unwrap_or_else(|| Rc::new(Pattern::Input(reg)));
        (is_compared(reg) && from != to).then_some([from, to])
    };
    let (whole, partial): (Vec<_>, Vec<_>) =
        before.into_iter().filter_map(sides).partition(|[from, to]| to.inputs_are_among(from));
    let arch = forms.target.arch();
    let rewrite = |[from, to]: [Rc<Pattern>; 2]| {
        let others =
            partial.iter().filter(|both| both.iter().all(|side| side.inputs_are_among(&from))).cloned().collect();
        // A rule that makes more work than it takes would fill the e-graph with what extraction never wants.
        let is_useful = to.size() <= from.size() || to.cycles(arch) < from.cycles(arch);
        is_useful.then(|| Rewrite { from, to, others, conditions: Rc::clone(&conditions) })
    };
    Some(whole.into_iter().filter_map(rewrite).collect())
}

struct Reader<'a> {
    forms: &'a Forms,
    graph: Graph,
    /// The expressions that patterns refer to.
    roots: Vec<Value>,
}

impl Reader<'_> {
    fn computed(&mut self, value: Value, dword: usize) -> Computed {
        let wide = self.graph.zext(value, 64);
        let value = self.graph.extract(wide, 32 * dword as u32, 32);
        self.roots.push(value);
        let mut variables = self.graph.reachable([value]);
        variables.retain(|&value| matches!(self.graph.node(value).op, Op::Var { .. }));
        Computed { value, variable: (variables.len() == 1).then(|| variables[0]) }
    }

    /// What a side leaves in each register that it writes, if all its instructions are operations on values.
    fn run(&mut self, side: &Program) -> Option<BTreeMap<Reg, Rc<Pattern>>> {
        let mut state: BTreeMap<Reg, Rc<Pattern>> = BTreeMap::new();
        for statement in side.statements() {
            let split = self.forms.split(&statement.instruction)?;
            let signature = self.forms.signature(split.form);
            let pattern = |source: &Source| match *source {
                Source::Const(bits) => Rc::new(Pattern::Const(bits)),
                Source::Reg(reg) => state.get(&reg).cloned().unwrap_or_else(|| Rc::new(Pattern::Input(reg))),
            };
            let (mut args, mut fields): (Vec<_>, _) = (split.sources.iter().map(pattern).collect(), Vec::new());
            for &part in &statement.symbolic {
                match part {
                    Symbolic::Constant(field, value) => {
                        let slot = signature.sources.iter().find(|slot| slot.operand.field == field)?;
                        for dword in 0..slot.dwords {
                            args[slot.first + dword] = Rc::new(Pattern::Computed(self.computed(value, dword)));
                        }
                    }
                    // `lit` and `inline` are about encodings, which are chosen last.
                    Symbolic::Field(Field::Literal | Field::Src0 | Field::Src1 | Field::Src2, _) => return None,
                    Symbolic::Field(field, value) => fields.push((field, self.computed(value, 0))),
                }
            }
            let size =
                Some(1 + args.iter().map(|arg| arg.size()).sum::<usize>()).filter(|&size| size <= MAX_PATTERN)?;
            for (index, reg) in split.results.iter().enumerate() {
                let (form, fields, args) = (signature.form.clone(), fields.clone(), args.clone());
                state.extend(reg.map(|reg| (reg, Rc::new(Pattern::Result { form, fields, index, args, size }))));
            }
        }
        Some(state)
    }
}
