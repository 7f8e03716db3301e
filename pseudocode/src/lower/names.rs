//! What the names that no block defines stand for: operands, fields, state and our constants.

use waveproof_semantics::definition::{Action, Builtin, Named, Storage};
use waveproof_semantics::ir::{FloatFormat, Op};
use waveproof_semantics::isa::{Access, Field, Format};
use waveproof_semantics::{Doubt, Feature, Forbidden};

use super::places::{Place, Root};
use super::values::Val;
use super::{Lowerer, Scope, Variable};
use crate::ast::{Expr, Form};
use crate::error::Result;
use crate::parse::parse_expression;
use crate::types::Ty;

const MAX_EXPANSIONS: u32 = 8;

/// Whether the action gives the same result wherever it stands in a body.
pub(super) fn is_fixed(action: &Action) -> bool {
    match action {
        Action::Get(Storage::Operand(field)) => field.source_index().is_some(),
        Action::Get(Storage::Named(named)) => *named == Named::WaveSize,
        Action::Has(_) | Action::Doubt(_) => true,
        Action::Op(op) => !op.takes_rounding(),
        _ => matches!(action, Action::Get(Storage::Field(_)) | Action::Number(_) | Action::Dwords(_)),
    }
}

/// Whether the action changes what reading a source gives.
pub(super) fn disturbs_sources(action: &Action) -> bool {
    *action == Action::Set(Storage::Named(Named::Denormals))
}

fn state(name: &str) -> Option<(Named, u32)> {
    let named = match name {
        "ROUND_MODE" => Named::Rounding,
        _ => Named::from_name(&name.to_ascii_lowercase()).filter(|_| !name.contains(char::is_lowercase))?,
    };
    let width = match named {
        Named::Arch => return None,
        Named::Scc => 1,
        Named::Vcc | Named::Exec | Named::Pc => 64,
        _ => 32,
    };
    Some((named, width))
}

/// The field of the operand whose register number a name stands for.
pub(super) fn numbered_operand(name: &str) -> Option<Field> {
    Some(match name {
        "SRC0" => Field::Src0,
        "SRC1" => Field::Src1,
        "SRC2" => Field::Src2,
        "DST" | "VDST" => Field::Dst,
        _ => return None,
    })
}

impl Lowerer<'_> {
    /// The operand that a name stands for. The manuals use one name for different fields, depending on the format.
    pub(super) fn operand_named(&self, name: &str, writing: bool) -> Option<Field> {
        let format = self.context.opcode.map(|opcode| opcode.format);
        let data_returns = matches!(format, Some(Format::Mubuf | Format::Mtbuf | Format::Smem));
        let register = self.context.opcode.and_then(|opcode| opcode.operand(Field::Dst));
        Some(match name {
            "S0" if format == Some(Format::Sopk) && register.is_some_and(|dst| dst.access == Access::Read) => {
                Field::Dst
            }
            "S0" | "S1" if format == Some(Format::Sopk) => Field::Simm16,
            "SIMM16" if format.is_none_or(Format::is_scalar_alu) => Field::Simm16,
            "SIMM16" | "SIMM32" | "SIMM64" => Field::Literal,
            "S0" => Field::Src0,
            "S1" => Field::Src1,
            "S2" => Field::Src2,
            "D0" => Field::Dst,
            "D1" => Field::Sdst,
            "RETURN_DATA" if !data_returns => Field::Dst,
            "VDATA" if writing && !data_returns => Field::Dst,
            "RETURN_DATA" | "VDATA" | "SDATA" | "DATA" | "DATA0" => Field::Data0,
            "DATA1" | "DATA2" => Field::Data1,
            _ => return None,
        })
    }

    pub(super) fn is_predefined(&self, name: &str) -> bool {
        let known =
            self.operand_named(name, true).is_some() || state(name).is_some() || numbered_operand(name).is_some();
        !self.context.closed && (known || name == "S" || self.module.constant(name).is_some())
    }

    pub(super) fn variable_place(&self, variable: &Variable) -> Result<Place> {
        match *variable {
            Variable::Value(value) => Ok(Place::of(value)),
            Variable::Slot { number, ty, element } => {
                Ok(Place { element, ..Place::new(Root::Storage(Storage::Slot(number)), ty) })
            }
            Variable::Declared(_) => self.fail("this variable has no value yet"),
            Variable::Lambda(..) => self.fail("a lambda can only be called"),
        }
    }

    pub(super) fn named(&mut self, name: &str, writing: bool) -> Result<Place> {
        if let Some(variable) = self.scope.variables.get(name) {
            return self.variable_place(variable);
        }
        let real = |value| Ok(Place { is_number: true, ..Place::of(Val::real(FloatFormat::F64, value)) });
        match name {
            "INF" => return real(f64::INFINITY),
            "NAN" => return real(f64::NAN),
            "PI" => return real(std::f64::consts::PI),
            "laneId" => return Ok(Place::of(self.op(Op::LaneId, Ty::I32, &[])?)),
            _ if self.context.closed => return self.fail(format!("`{name}` is not known here")),
            "ADDR" => return Ok(Place::of(self.address()?)),
            _ => {}
        }
        if let Some(field) = self.operand_named(name, writing) {
            // An LDS atomic shares its pseudocode with the opcode that returns the old value.
            if name == "RETURN_DATA" && self.context.opcode.is_some_and(|opcode| opcode.operand(field).is_none()) {
                return Ok(Place::new(Root::Nowhere, None));
            }
            let whole = field == Field::Dst && self.whole_result;
            let storage = if whole { Storage::Register(field) } else { Storage::Operand(field) };
            return Ok(Place::new(Root::Storage(storage), (field == Field::Simm16).then_some(Ty::signed(16))));
        }
        if let Some((named, width)) = state(name) {
            let ty = if matches!(named, Named::Pc | Named::ByteOffset) { Ty::signed(width) } else { Ty::bits(width) };
            return Ok(Place::new(Root::Storage(Storage::Named(named)), Some(ty)));
        }
        if let Some(field) = numbered_operand(name) {
            return Ok(Place::of(self.compute(Action::Number(field), Ty::U32, Vec::new())?));
        }
        if let Some(constant) = self.module.constant(name) {
            return self.expand(constant, writing);
        }
        if !writing {
            return self.fail(format!("`{name}` is not defined"));
        }
        // The manuals build some variables from their parts without declaring them.
        let variable = self.slot(1, None, None);
        self.scope.variables.insert(name.to_owned(), variable.clone());
        self.variable_place(&variable)
    }

    /// `GROUP.NAME`, if the group is one that is known.
    pub(super) fn qualified(&mut self, group: &str, name: &str, writing: bool) -> Result<Option<Place>> {
        if let Some(constant) = self.module.constant(&format!("{group}.{name}")) {
            return self.expand(constant, writing).map(Some);
        }
        let field = Field::from_name(&name.to_ascii_lowercase());
        Ok(Some(match (group, field) {
            _ if self.context.closed => return Ok(None),
            // Exception flags are outside the model.
            ("TRAPSTS", _) if writing => Place::new(Root::Nowhere, None),
            ("INST", Some(field)) => Place::new(Root::Storage(Storage::Field(field)), Some(Ty::U32)),
            ("OPERAND", Some(field)) => Place::new(Root::Storage(Storage::Operand(field)), None),
            ("REGISTER", Some(field)) => Place::new(Root::Storage(Storage::Register(field)), None),
            ("DWORDS", Some(field)) => Place::of(self.compute(Action::Dwords(field), Ty::U32, Vec::new())?),
            ("UNSPECIFIED", _) if let Some(ty) = Ty::from_suffix(name) => {
                Place::of(self.compute(Action::Builtin(Builtin::Unspecified), ty, Vec::new())?)
            }
            ("HAS", _) => {
                let feature = self.listed(Feature::from_name(name), name, "feature")?;
                Place::of(self.compute(Action::Has(feature), Ty::BOOL, Vec::new())?)
            }
            ("DOUBT", _) => {
                let doubt = self.listed(Doubt::from_name(name), name, "doubt")?;
                Place::of(self.compute(Action::Doubt(doubt), Ty::BOOL, Vec::new())?)
            }
            ("UNDECIDED", _) => {
                let doubt = self.listed(Doubt::from_name(name), name, "doubt")?;
                Place::of(self.compute(Action::Undecided(doubt), Ty::U32, Vec::new())?)
            }
            ("FORBIDDEN", _) => {
                let row = self.listed(Forbidden::from_name(name), name, "forbidden form")?;
                Place::of(self.compute(Action::Forbidden(row), Ty::U32, Vec::new())?)
            }
            _ => return Ok(None),
        }))
    }

    /// The row that a name stands for in one of the tables of `waveproof-semantics`.
    fn listed<T>(&self, row: Option<T>, name: &str, table: &str) -> Result<T> {
        row.map_or_else(|| self.fail(format!("there is no {table} `{name}`")), Ok)
    }

    /// `UNDECIDED.name` or `FORBIDDEN.name` as a statement, which is about all the results of the instruction.
    pub(super) fn gap_statement(&mut self, expr: &Expr) -> Result<()> {
        let action = match (&expr.form, expr.parts.first().and_then(Expr::name)) {
            (Form::Member(name), Some("UNDECIDED")) => {
                Action::Undecided(self.listed(Doubt::from_name(name), name, "doubt")?)
            }
            (Form::Member(name), Some("FORBIDDEN")) => {
                Action::Forbidden(self.listed(Forbidden::from_name(name), name, "forbidden form")?)
            }
            _ => return self.fail("this value is not used"),
        };
        self.effect(action, Vec::new());
        Ok(())
    }

    /// Lowers an expression from elsewhere, which sees none of the variables here.
    fn expand(&mut self, expr: &Expr, writing: bool) -> Result<Place> {
        self.inlined(Scope::default(), |l| l.place(expr, writing))
    }

    pub(super) fn inlined<T>(&mut self, scope: Scope, lower: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.expansions >= MAX_EXPANSIONS {
            return self.fail("constants or lambdas refer to each other without end");
        }
        let outer = std::mem::replace(&mut self.scope, scope);
        self.expansions += 1;
        let result = lower(self);
        self.expansions -= 1;
        self.scope = outer;
        result
    }

    /// The address of a memory instruction.
    pub(super) fn address(&mut self) -> Result<Val> {
        let Some(memory) = &self.context.memory else { return self.fail("this instruction has no address") };
        let is_lds = self.context.opcode.is_some_and(|opcode| opcode.format == Format::Ds);
        let text = if is_lds && self.adds_offset { "OPERAND.ADDR.u32" } else { &memory.address };
        let expr = parse_expression(text).or_else(|error| self.fail(format!("in the address `{text}`: {error}")))?;
        let place = self.expand(&expr, false)?;
        self.read(place)
    }
}
