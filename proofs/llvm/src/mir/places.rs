//! Gives each virtual register a place of its own, the same on both sides.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use waveproof_semantics::Target;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Half;

use super::frame::STACK_POINTER;
use super::lives::Lives;
use super::parse::{Instruction, MachineFunction, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Bank {
    Scalar,
    Vector,
    Accumulator,
}

/// A register class, as far as it matters: its bank and its width in bits.
pub(super) type Shape = (Bank, u32);

/// Consecutive registers, or half of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) registers: Vec<Reg>,
    pub(super) half: Option<Half>,
}

fn bank_of(reg: Reg) -> Bank {
    match reg {
        Reg::Vgpr(Reg::FIRST_ACC..) => Bank::Accumulator,
        Reg::Vgpr(_) => Bank::Vector,
        _ => Bank::Scalar,
    }
}

pub(super) fn class_name((bank, bits): Shape) -> String {
    format!("{}_{bits}", ["sgpr", "vgpr", "agpr"][bank as usize])
}

fn shape_of_class(class: &str) -> Option<Shape> {
    let bits = class.split('_').find_map(|word| word.parse().ok()).filter(|bits| matches!(bits, 16 | 32..=1024))?;
    let banks =
        [("sgpr", Bank::Scalar), ("sreg", Bank::Scalar), ("agpr", Bank::Accumulator), ("areg", Bank::Accumulator)];
    let named = banks.into_iter().find(|(word, _)| class.contains(word)).map(|(_, bank)| bank);
    Some((named.or(class.starts_with(['v', 'a']).then_some(Bank::Vector))?, bits))
}

impl Place {
    pub(super) fn shape(&self) -> Shape {
        (bank_of(self.registers[0]), if self.half.is_some() { 16 } else { 32 * self.registers.len() as u32 })
    }

    /// The bits that it has of each of its registers.
    pub(super) fn bits(&self) -> u32 {
        self.half.map_or(!0, |half| if half == Half::Lo { 0xffff } else { 0xffff_0000 })
    }

    /// The part that an index such as `sub2_sub3` or `sub1_hi16` names.
    pub(super) fn part(&self, index: &str) -> Option<Place> {
        let (mut registers, mut half) = (Vec::new(), self.half);
        for word in index.split('_') {
            match word {
                "lo16" | "hi16" => half = Some(if word == "lo16" { Half::Lo } else { Half::Hi }),
                _ => registers.push(*self.registers.get(word.strip_prefix("sub")?.parse::<usize>().ok()?)?),
            }
        }
        Some(Place { registers: if registers.is_empty() { vec![self.registers[0]] } else { registers }, half })
    }
}

/// A physical register such as `$vgpr0_vgpr1`, `$vcc` or `$vgpr2_hi16`.
pub(super) fn physical(register: &Register, target: Target) -> Option<Place> {
    let name = register.name.strip_prefix('$')?;
    if let Some(whole) = name.strip_suffix("_lo16").or(name.strip_suffix("_hi16")) {
        return physical(&Register::named(format!("${whole}")), target)?.part(&name[whole.len() + 1..]);
    }
    let registers = match name {
        "vcc" => vec![Reg::VCC_LO, Reg::VCC_HI],
        "exec" => vec![Reg::EXEC_LO, Reg::EXEC_HI],
        "vcc_lo" | "vcc_hi" | "exec_lo" | "exec_hi" | "m0" | "scc" => Reg::named(name, target)?,
        _ => {
            let one = |word: &str| {
                Reg::named(&word.replace("gpr", ""), target).filter(|_| word.ends_with(|c: char| c.is_ascii_digit()))
            };
            name.split('_').map(one).collect::<Option<Vec<_>>>()?.concat()
        }
    };
    Some(Place { registers, half: None })
}

pub(super) struct Places {
    pub(super) target: Target,
    assigned: BTreeMap<(String, Shape), Vec<Reg>>,
}

/// On each side, the instructions during which a register must keep its place.
type Life = [Option<RangeInclusive<usize>>; 2];

fn shape(function: &MachineFunction, name: &str) -> Result<Shape, String> {
    let class = function.classes.get(name).ok_or(format!("`{name}` has no register class"))?;
    shape_of_class(class).ok_or(format!("the class `{class}` of `{name}` is not modelled"))
}

/// The shape of an operand, which needs no place yet.
pub(super) fn operand_shape(function: &MachineFunction, register: &Register, target: Target) -> Result<Shape, String> {
    let whole = |(bank, bits): Shape| {
        let first = [Reg::Sgpr(0), Reg::Vgpr(0), Reg::Vgpr(Reg::FIRST_ACC)][bank as usize];
        Place { registers: vec![first; bits.div_ceil(32) as usize], half: (bits == 16).then_some(Half::Lo) }
    };
    let place =
        if register.is_virtual() { Some(whole(shape(function, &register.name)?)) } else { physical(register, target) };
    narrowed(place, register).map(|place| place.shape())
}

fn narrowed(place: Option<Place>, register: &Register) -> Result<Place, String> {
    let place = place.ok_or(format!("the register `{}` is not modelled", register.name))?;
    register
        .part
        .as_ref()
        .map_or(Ok(place.clone()), |part| place.part(part).ok_or(format!("`{}` has no `{part}`", register.name)))
}

impl Places {
    /// A place is shared only once there are no fresh ones, and only by registers that can see nothing of each other.
    /// `lasting` registers keep their place from start to end, on both sides.
    pub(super) fn new(sides: &[MachineFunction; 2], target: Target, lasting: &[String]) -> Result<Places, String> {
        let (mut lives, mut reserved) = (BTreeMap::<(String, Shape), Life>::new(), BTreeSet::from([STACK_POINTER]));
        for (side, function) in sides.iter().enumerate() {
            let registers = function.instructions.iter().flat_map(Instruction::registers);
            reserved.extend(registers.filter_map(|it| physical(it, target)).flat_map(|place| place.registers));
            let own = Lives::new(function);
            for name in own.mentions.keys().copied().chain(lasting.iter().map(String::as_str)) {
                let shape = shape(function, name)?;
                lives.entry((name.to_owned(), shape)).or_default()[side] = Some(match shape.0 {
                    _ if lasting.iter().any(|it| it == name) => 0..=usize::MAX,
                    Bank::Scalar => own.of_scalar(name),
                    _ => own.of_vector(name),
                });
            }
        }
        let (mut tenants, mut assigned) = (BTreeMap::<Reg, Vec<Life>>::new(), BTreeMap::new());
        let mut lives = Vec::from_iter(lives);
        lives.sort_by_key(|(_, life)| life.iter().flatten().map(|range| *range.start()).min());
        for (key, life) in lives {
            let (bank, count) = (key.1.0, key.1.1.div_ceil(32) as u16);
            let (size, step) =
                if bank == Bank::Scalar { (102, count.next_power_of_two().min(4)) } else { (256, count.min(2)) };
            let reg = |index: u16| {
                [Reg::Sgpr(index as u8), Reg::Vgpr(index), Reg::Vgpr(Reg::FIRST_ACC + index)][bank as usize]
            };
            let runs = (0..=size - count)
                .step_by(step.into())
                .map(|first| (first..first + count).map(reg).collect::<Vec<_>>());
            let runs = runs.filter(|run| run.iter().all(|reg| !reserved.contains(reg)));
            let meets = |other: &Life| {
                life.iter().zip(other).any(|(a, b)| {
                    a.as_ref().zip(b.as_ref()).is_some_and(|(a, b)| a.start() <= b.end() && b.start() <= a.end())
                })
            };
            let is_fresh = |run: &Vec<Reg>| run.iter().all(|reg| !tenants.contains_key(reg));
            let is_free = |run: &Vec<Reg>| !run.iter().filter_map(|reg| tenants.get(reg)).flatten().any(meets);
            let run = runs.clone().find(is_fresh).or_else(|| runs.clone().find(is_free));
            let run = run.ok_or("the two sides have more virtual registers than a wave has registers")?;
            run.iter().for_each(|&reg| tenants.entry(reg).or_default().push(life.clone()));
            assigned.insert(key, run);
        }
        Ok(Places { target, assigned })
    }

    pub(super) fn of(&self, function: &MachineFunction, register: &Register) -> Result<Place, String> {
        if !register.is_virtual() {
            return narrowed(physical(register, self.target), register);
        }
        let shape = shape(function, &register.name)?;
        let registers = self.assigned.get(&(register.name.clone(), shape)).cloned();
        narrowed(registers.map(|registers| Place { registers, half: (shape.1 == 16).then_some(Half::Lo) }), register)
    }

    /// What to call each register that virtual ones are in.
    pub(super) fn names(&self) -> BTreeMap<Reg, String> {
        let mut names = BTreeMap::<Reg, String>::new();
        for ((name, _), registers) in &self.assigned {
            for (index, &reg) in registers.iter().enumerate() {
                let own = if registers.len() == 1 { name.clone() } else { format!("{name}.sub{index}") };
                names.entry(reg).and_modify(|earlier| *earlier += &format!(" or {own}")).or_insert(own);
            }
        }
        names
    }
}
