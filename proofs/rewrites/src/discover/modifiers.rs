//! The settings of an opcode's modifiers that are worth trying, packed into one word that a lane can be given.

use waveproof_semantics::Arch;
use waveproof_semantics::ir::{Graph, Value};
use waveproof_semantics::isa::{Field, Format, Instruction, OpcodeId, Trait, Variant};
use waveproof_semantics::lift::Symbolic;

/// Each field has this many bits of the word.
const FIELD_BITS: u32 = 4;
const MAX_FIELDS: usize = 8;
/// The most settings of one opcode. Those that change the fewest fields are kept.
const MAX_SETTINGS: usize = 6000;
/// SDWA's selectors count up to that of the whole dword. What it does with a result's other bits is to clear them or to
/// extend the sign, since keeping them would make it another operation.
const SDWA_DWORD: u32 = 6;
const SDWA_EXTEND: u32 = 1;

#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    pub(super) word: u32,
    /// How many fields it gives an unusual value.
    pub(super) changes: u8,
}

#[derive(Clone, Debug)]
pub(super) struct Modifiers {
    fields: Vec<Field>,
    /// By their changes. Without any field there is one, which changes nothing.
    pub(super) settings: Vec<Setting>,
}

impl Modifiers {
    /// The ways to use an opcode, each with its template: as it is, with its modifiers, or with SDWA. The plain way is
    /// apart because it runs much faster.
    pub(super) fn of(arch: Arch, id: OpcodeId) -> Vec<(Instruction, Modifiers)> {
        let (isa, mut all) = (waveproof_snapshots::isa(arch), Vec::new());
        let opcode = isa.opcode(id);
        let subsets = |field, bits: u32| (field, Vec::from_iter((0..=bits.min(15)).filter(|value| value & !bits == 0)));
        let listed = |field| subsets(field, opcode.modifier_mask(field));
        let has_floats = opcode.operands.iter().any(|operand| operand.ty.is_float());
        // A short opcode is its long twin's to stand for.
        let variant = if opcode.needs_literal() { Variant::Literal } else { Variant::Plain };
        if let Some(template) =
            isa.instruction(id, variant).filter(|_| !opcode.format.is_short_vector() || opcode.twin.is_none())
        {
            let signs = [Field::Neg, Field::NegHi, Field::Abs]
                .into_iter()
                .filter(|_| has_floats || opcode.format != Format::Vop3p);
            let fields = match opcode.has(Trait::TruthTable) {
                true => vec![subsets(Field::Neg, 7), subsets(Field::Abs, 7), subsets(Field::Omod, 3)],
                false => signs.chain([Field::OpSel, Field::OpSelHi, Field::Clamp, Field::Omod]).map(listed).collect(),
            };
            let mut modified = Modifiers::new(&template, fields);
            modified.settings.iter_mut().filter(|_| opcode.has(Trait::TruthTable)).for_each(|it| it.changes = 1);
            all.push((template, Modifiers { fields: Vec::new(), settings: vec![Setting { word: 0, changes: 0 }] }));
            all.push((template, modified));
        }
        if let Some(mut template) = isa.instruction(id, Variant::Sdwa) {
            let sources = opcode.operands.iter().filter(|it| matches!(it.field, Field::Src0 | Field::Src1));
            let bits = |is_float| {
                sources
                    .clone()
                    .filter(|it| it.ty.is_float() == is_float)
                    .filter_map(|it| it.field.source_index())
                    .map(|at| 1 << at)
                    .sum()
            };
            let mut selectors = vec![Field::DstSel, Field::Src0Sel];
            selectors.extend(opcode.operand(Field::Src1).map(|_| Field::Src1Sel));
            selectors.retain(|&field| template.set(field, SDWA_DWORD));
            let mut fields = Vec::from_iter(selectors.into_iter().map(|field| (field, Vec::from_iter(0..=SDWA_DWORD))));
            fields.extend([
                subsets(Field::Sext, bits(false)),
                subsets(Field::Neg, bits(true)),
                subsets(Field::Abs, bits(true)),
            ]);
            fields.push(subsets(Field::DstUnused, SDWA_EXTEND));
            all.push((template, Modifiers::new(&template, fields)));
        }
        all.retain(|(_, modifiers)| !modifiers.settings.is_empty());
        all
    }

    /// Every combination of the fields' values but the template's own.
    fn new(template: &Instruction, mut fields: Vec<(Field, Vec<u32>)>) -> Modifiers {
        fields.retain(|(field, values)| values.len() > 1 && template.field(*field).is_some());
        fields.truncate(MAX_FIELDS);
        let mut settings = vec![Setting { word: 0, changes: 0 }];
        for ((field, values), low) in fields.iter().zip((0..).step_by(FIELD_BITS as usize)) {
            let usual = template.get(*field);
            let fixed = if matches!(field, Field::OpSelHi) { usual & !values[values.len() - 1] } else { 0 };
            let with = |old: Setting| {
                values.iter().map(move |value| Setting {
                    word: old.word | (value | fixed) << low,
                    changes: old.changes + u8::from(value | fixed != usual),
                })
            };
            settings = settings.into_iter().flat_map(with).collect();
        }
        settings.retain(|setting| setting.changes > 0);
        settings.sort_by_key(|setting| setting.changes);
        settings.truncate(MAX_SETTINGS);
        Modifiers { fields: fields.into_iter().map(|(field, _)| field).collect(), settings }
    }

    fn positions(&self) -> impl Iterator<Item = (Field, u32)> {
        self.fields.iter().copied().zip((0..).step_by(FIELD_BITS as usize))
    }

    /// The fields as parts of a symbolic word.
    pub(super) fn symbolic(&self, g: &mut Graph, word: Value) -> Vec<Symbolic> {
        self.positions().map(|(field, low)| Symbolic::Field(field, g.extract(word, low, FIELD_BITS))).collect()
    }

    pub(super) fn apply(&self, instruction: &mut Instruction, word: u32) {
        self.positions().for_each(|(field, low)| _ = instruction.set(field, word >> low & ((1 << FIELD_BITS) - 1)));
    }
}
