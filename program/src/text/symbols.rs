//! The values of labels and of symbols that `.set` defines.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use waveproof_encoding::syntax::{Anchor, Cursor, Fixup, Scope, Value};
use waveproof_encoding::{Codec, Problem};
use waveproof_semantics::isa::{self, Instruction};
use waveproof_semantics::{Arch, Feature};

use crate::descriptor::reserved_sgprs;
use crate::{Binding, Place, Symbol, SymbolKind};

/// How long a chain of definitions that each refer to a later one may be.
const SETTLING_PASSES: usize = 16;
/// Added to the number of a symbol outside all sections, to make a base of its own.
const OWN_BASE: u32 = 1 << 31;
/// The symbols in which an assembler counts the registers that it has seen.
const COUNTERS: [&str; 2] = [".amdgcn.next_free_vgpr", ".amdgcn.next_free_sgpr"];

/// An unknown, which takes a literal.
const PENDING: Value = Value { number: 0, plus: None, minus: None, fixup: None, late: true, pending: true };

/// A line, a section and an offset in it.
pub(super) type Position = (usize, usize, usize);

#[derive(Default)]
struct Table {
    numbers: FxHashMap<String, usize>,
    symbols: Vec<Symbol>,
}

impl Table {
    fn number(&mut self, name: &str) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.to_owned(), self.symbols.len());
            self.symbols.push(Symbol::new(name, Place::Undefined, SymbolKind::Plain));
            self.symbols.len() - 1
        })
    }

    fn address(&self, number: usize) -> Value {
        let (base, offset) = match self.symbols[number].place {
            Place::In(section, offset) => (section as u32, offset),
            _ => (OWN_BASE | number as u32, 0),
        };
        Value { plus: Some(Anchor { symbol: number as u32, base }), late: true, ..Value::known(offset as i64) }
    }
}

pub(super) struct Symbols<'t> {
    arch: Arch,
    table: RefCell<Table>,
    /// The symbol for the start of each section.
    starts: Vec<usize>,
    /// Each symbol's values, with the line from which each holds.
    assigned: FxHashMap<&'t str, Vec<(usize, Value)>>,
    /// Assignments that refer to something later.
    waiting: Vec<(&'t str, Position, Cursor<'t>)>,
    sizes: Vec<(&'t str, Position, Cursor<'t>)>,
    /// Whether the whole text has been seen, so that an unknown name is an error.
    complete: bool,
    /// Whether the text asks how many registers it has used.
    counts: bool,
    position: Position,
    /// The bytes that the statement has put out so far. In a list, `.` is the address of its own element.
    pub(super) emitted: Cell<usize>,
    late: Cell<bool>,
    /// Whether an unknown name is another file's.
    open: Cell<bool>,
}

impl<'t> Symbols<'t> {
    pub(super) fn new(arch: Arch, counts: bool) -> Self {
        let counters = COUNTERS.into_iter().filter(|_| counts).map(|name| (name, vec![(0, Value::known(0))]));
        let (table, starts, waiting, sizes, emitted, late, open) = Default::default();
        let (assigned, position) = (counters.collect(), (0, 0, 0));
        Symbols {
            arch,
            table,
            starts,
            assigned,
            waiting,
            sizes,
            complete: false,
            counts,
            position,
            emitted,
            late,
            open,
        }
    }

    pub(super) fn start_statement(&mut self, line: usize, section: usize, offset: usize) {
        self.position = (line, section, offset);
        self.late.set(false);
    }

    /// Whether this statement used a value that may yet change.
    pub(super) fn was_late(&self) -> bool {
        self.late.get()
    }

    pub(super) fn add_section(&mut self, name: &str) {
        let (symbols, place) = (&mut self.table.get_mut().symbols, Place::In(self.starts.len(), 0));
        self.starts.push(symbols.len());
        symbols.push(Symbol::new(name, place, SymbolKind::Section));
    }

    pub(super) fn section_start(&self, section: usize) -> usize {
        self.starts[section]
    }

    /// A symbol with its number, for a directive that says something about it.
    pub(super) fn named(&mut self, name: &str) -> (usize, &mut Symbol) {
        let table = self.table.get_mut();
        let number = table.number(name);
        (number, &mut table.symbols[number])
    }

    pub(super) fn define(&mut self, name: &str, place: Place) -> Result<&mut Symbol, Problem> {
        let (line, is_assigned) = (self.position.0, self.assigned.contains_key(name));
        let (_, symbol) = self.named(name);
        if symbol.place != Place::Undefined || is_assigned {
            return Err(Problem::DuplicateLabel);
        }
        (symbol.place, symbol.line) = (place, line);
        Ok(symbol)
    }

    pub(super) fn define_label(&mut self, name: &str, kind: SymbolKind) -> Result<(), Problem> {
        let symbol = self.define(name, Place::In(self.position.1, self.position.2 as u64))?;
        if symbol.kind == SymbolKind::Plain {
            symbol.kind = kind;
        }
        Ok(())
    }

    /// Compilers define many symbols for their own tools, with functions that we may lack, so an expression that has
    /// no value is an error only where its symbol is used.
    pub(super) fn assign(&mut self, name: &'t str, expression: Cursor<'t>) -> Result<(), Problem> {
        let table = self.table.get_mut();
        if name == "." {
            return Err(Problem::UnsupportedDirective);
        } else if table.numbers.get(name).is_some_and(|&number| table.symbols[number].place != Place::Undefined) {
            return Err(Problem::DuplicateLabel);
        }
        let value = self.evaluate(expression).filter(|value| !value.pending);
        self.waiting.extend(value.is_none().then_some((name, self.position, expression)));
        self.assigned.entry(name).or_default().push((self.position.0, value.unwrap_or(PENDING)));
        Ok(())
    }

    pub(super) fn set_size(&mut self, name: &'t str, expression: Cursor<'t>) {
        self.sizes.push((name, self.position, expression));
    }

    pub(super) fn evaluate(&self, expression: Cursor<'t>) -> Option<Value> {
        let mut cursor = expression.with_scope(self);
        cursor.expression().ok().filter(|_| cursor.at_end())
    }

    /// The number that an expression had at a position.
    pub(super) fn number_at(&mut self, position: Position, expression: Cursor<'t>) -> Option<i64> {
        self.position = position;
        self.evaluate(expression).filter(Value::is_number).map(|value| value.number)
    }

    /// Does some work in which a name that the text does not define is another file's.
    pub(super) fn with_externals<T>(&self, work: impl FnOnce() -> T) -> T {
        self.open.set(true);
        let result = work();
        self.open.set(false);
        result
    }

    pub(super) fn count_registers(&mut self, codec: &Codec<'_>, instruction: &Instruction) {
        if !self.counts || self.complete {
            return;
        }
        for half in instruction.halves().map_or(vec![*instruction], Vec::from) {
            for operand in &codec.isa().opcode(half.opcode()).operands {
                let location = codec.isa().place(&half, operand, codec.wave());
                let (name, first) = match location.place {
                    isa::Place::Vector(first) => (COUNTERS[0], first),
                    isa::Place::Scalar(first @ ..102) => (COUNTERS[1], first),
                    _ => continue,
                };
                let (values, end) =
                    (self.assigned.entry(name).or_default(), i64::from(first) + i64::from(location.dwords));
                if values.last().is_none_or(|(_, value)| value.number < end) {
                    values.push((self.position.0, Value::known(end)));
                }
            }
        }
    }

    /// Gives values to the assignments that waited for later lines. What is left after those passes may be another
    /// name for another file's symbol.
    pub(super) fn settle(&mut self) {
        self.complete = true;
        for pass in 0..=SETTLING_PASSES {
            self.open.set(pass == SETTLING_PASSES);
            for entry @ (name, position, expression) in std::mem::take(&mut self.waiting).into_iter().rev() {
                self.position = position;
                match (self.evaluate(expression), self.assigned.get_mut(name)) {
                    (Some(value), Some(values)) => {
                        let index = values.partition_point(|(from, _)| *from < position.0);
                        values[index].1 = Value { late: true, ..value };
                    }
                    _ => self.waiting.push(entry),
                }
            }
        }
        self.open.set(false);
    }

    /// The kind, the symbol and the addend with which a linker puts a value at an offset of a section.
    pub(super) fn relocation(&self, value: Value, usual: Fixup, place: (usize, usize)) -> Option<(Fixup, usize, i64)> {
        let symbol = value.plus?.symbol as usize;
        let addend = value.number.wrapping_sub(self.table.borrow().address(symbol).number);
        match (value.minus, value.fixup.unwrap_or(usual)) {
            (None, fixup) => {
                (fixup.size() == usual.size() || fixup == Fixup::Branch).then_some((fixup, symbol, addend))
            }
            (Some(minus), _) if minus.base as usize != place.0 || value.fixup.is_some() => None,
            (Some(_), Fixup::Absolute64) => Some((Fixup::Relative64, symbol, addend.wrapping_add(place.1 as i64))),
            (Some(_), _) => Some((Fixup::Relative32, symbol, addend.wrapping_add(place.1 as i64))),
        }
    }

    /// The symbols of the image. A number that `.set` gives is one only if it is exported.
    pub(super) fn finish(mut self) -> Vec<Symbol> {
        for (name, position, expression) in std::mem::take(&mut self.sizes) {
            self.named(name).1.size = self.number_at(position, expression).map(|size| size as u64);
        }
        for (name, values) in std::mem::take(&mut self.assigned) {
            let table = self.table.get_mut();
            let (Some(&number), Some(&(line, value))) = (table.numbers.get(name), values.last()) else { continue };
            let symbol = &mut table.symbols[number];
            match (value.plus, value.minus) {
                (Some(Anchor { base: section @ ..OWN_BASE, .. }), None) => {
                    (symbol.place, symbol.line) = (Place::In(section as usize, value.number as u64), line)
                }
                (None, None) if !value.pending && symbol.binding != Binding::Local => {
                    symbol.place = Place::Absolute(value.number as u64)
                }
                _ => {}
            }
        }
        self.table.into_inner().symbols
    }
}

impl Scope for Symbols<'_> {
    fn lookup(&self, name: &str) -> Option<Value> {
        let defined = {
            let table = self.table.borrow();
            let number = table.numbers.get(name).filter(|&&number| table.symbols[number].place != Place::Undefined);
            number.map(|&number| table.address(number))
        };
        let value = match (defined, self.assigned.get(name)) {
            _ if name == "." => self.here(),
            (Some(address), _) => address,
            (None, Some(values)) => match values.partition_point(|(from, _)| *from < self.position.0) {
                0 => Value { late: true, ..values[0].1 },
                after => values[after - 1].1,
            },
            (None, None) if self.complete && self.open.get() => self.external(name),
            (None, None) => PENDING,
        };
        self.late.set(self.late.get() || value.late);
        Some(value).filter(|value| !(value.pending && self.complete))
    }

    fn external(&self, name: &str) -> Value {
        let mut table = self.table.borrow_mut();
        let number = table.number(name);
        table.address(number)
    }

    fn here(&self) -> Value {
        let (_, section, offset) = self.position;
        Value { number: (offset + self.emitted.get()) as i64, ..self.table.borrow().address(self.starts[section]) }
    }

    fn call(&self, name: &str, arguments: &[i64]) -> Option<i64> {
        match (name, arguments) {
            ("totalnumvgprs", &[0, vgprs]) => Some(vgprs),
            ("totalnumvgprs", &[agprs, vgprs]) if self.arch.has(Feature::UnifiedAgprs) => {
                agprs.checked_add(vgprs.checked_add(3)? & !3)
            }
            ("totalnumvgprs", &[agprs, vgprs]) => Some(agprs.max(vgprs)),
            ("extrasgprs", &[vcc, scratch, xnack]) if self.arch.has(Feature::CountedSgprs) => {
                Some(reserved_sgprs(self.arch, [vcc, xnack, scratch].map(|it| it != 0)).into())
            }
            ("extrasgprs", &[vcc, _, _]) => Some(if vcc == 0 { 0 } else { 2 }),
            _ => None,
        }
    }
}
