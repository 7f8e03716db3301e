//! Turns one variant of a rule into a question for one target.

use std::collections::BTreeMap;

use waveproof_encoding::codec;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::Access;
use waveproof_semantics::{Mode, Target, WaveSize};

use super::bind::{Binder, Failure};
use super::constants::Constants;
use super::line::{Parts, split_labels, split_outside};
use super::parse::{MAX_LINE_BYTES, keyword, targets};
use super::placeholders::{Kind, Placeholders, declared};
use super::spelling::{adapt, respell};
use super::term::{Node, Placeholder, Term};
use super::{Line, Rule, Variant, case, provisos};
use waveproof_prover::{
    Comparison, Error, LiveBits, Permission, Program, Prover, Report, Side, Statement, Verdict, names,
};

/// A rule's variant on a target, ready to prove.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Instance {
    /// Its target, mode, assumptions and live registers. Its `variables` are the symbolic constants.
    pub comparison: Comparison,
    /// The left side.
    pub before: Program,
    /// The right side.
    pub after: Program,
    /// The registers that each placeholder was given.
    pub placeholders: BTreeMap<String, Vec<Reg>>,
    /// What a proof takes for granted although the rule does not state it, in words: that constants fit their fields,
    /// and that results are not in the registers of what is read later.
    pub provisos: Vec<String>,
}

impl Instance {
    /// Decides it.
    pub fn prove(&self, prover: &Prover) -> Result<Report, Error> {
        self.prove_explaining(prover, prover.explain)
    }

    pub(crate) fn prove_explaining(&self, prover: &Prover, explain: bool) -> Result<Report, Error> {
        let semantics = waveproof_snapshots::semantics(self.comparison.target.arch());
        let sides = [&Side::new(semantics, &self.before), &Side::new(semantics, &self.after)];
        let mut report = prover.compare_explaining(&self.comparison, sides, explain)?;
        if let Verdict::Proved(reliance) | Verdict::Permitted(_, reliance) = &mut report.verdict {
            let new: Vec<String> =
                self.provisos.iter().filter(|it| !reliance.assumptions.contains(it)).cloned().collect();
            reliance.assumptions.extend(new);
            if let Some(text) = provisos::relative_access(self) {
                let why = format!("`{text}` counts registers, and placeholders have no order; name real registers");
                (report.verdict, report.rung) = (Verdict::Unknown(why), None);
            }
        }
        Ok(report)
    }
}

/// What became of a variant on a target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Applied {
    /// It applies.
    Instance(Box<Instance>),
    /// `for` or `only` leaves the target out.
    Excluded,
    /// The target cannot assemble a line.
    Unassembled(Error),
}

struct Builder<'a> {
    rule: &'a Rule,
    target: Target,
    comparison: Comparison,
    placeholders: Placeholders,
    constants: Constants,
    binder: Binder,
}

impl Rule {
    /// Lines with the values of a variant, and the wave size for `$W`, filled in.
    pub fn fill(&self, lines: &[Line], variant: &Variant, wave: WaveSize) -> Result<Vec<Line>, Error> {
        let own = self.own_names();
        let fill = |line: &Line| {
            let mut pieces = line.text.split('$');
            let mut text = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let plain = || {
                    piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()))
                };
                let (name, rest) =
                    piece.strip_prefix('{').and_then(|piece| piece.split_once('}')).unwrap_or_else(plain);
                let value = if name == "W" { Some(wave.to_string()) } else { variant.values.get(name).cloned() };
                let value = value.ok_or_else(|| {
                    self.error(
                        line.number,
                        format!("no `each` gives `${name}` a value; before letters or `_`, write `${{NAME}}`"),
                    )
                })?;
                text = text + &value.replace("$W", &wave.to_string()) + rest;
                if text.len() > MAX_LINE_BYTES {
                    return Err(
                        self.error(line.number, format!("filled in, the line is longer than {MAX_LINE_BYTES} bytes"))
                    );
                }
            }
            Ok(Line {
                number: line.number,
                text: case::names(
                    text.trim(),
                    self.directives.iter().all(|directive| directive.number != line.number),
                    &own,
                ),
            })
        };
        lines.iter().map(fill).collect()
    }

    /// The names that `const` and `let` give, and the labels.
    fn own_names(&self) -> Vec<&str> {
        let declarations = self.directives.iter().map(|line| keyword(&line.text));
        let lists = declarations.filter(|(word, _)| matches!(*word, "const" | "let"));
        let constants = lists.filter_map(|(_, rest)| rest.split([':', '=']).next());
        let labels = self.before.iter().chain(&self.after).map(|line| split_labels(&line.text).0);
        constants.chain(labels).flat_map(|names| names.split([',', ':', '.']).map(str::trim)).collect()
    }

    /// The question that a variant asks of a target.
    pub fn instantiate(&self, variant: &Variant, target: Target) -> Result<Applied, Error> {
        if self.targets.as_ref().is_some_and(|targets| !targets.contains(&target)) {
            return Ok(Applied::Excluded);
        }
        let [directives, before, after] =
            [&self.directives, &self.before, &self.after].map(|lines| self.fill(lines, variant, target.wave()));
        let (directives, sides) = (directives?, [before?, after?]);
        let mut comparison = Comparison::new(target, Mode::default());
        comparison.hazards = waveproof_prover::Hazards::IfPadded;
        let mut builder = Builder {
            rule: self,
            target,
            comparison,
            placeholders: Placeholders::default(),
            constants: Constants::default(),
            binder: Binder::default(),
        };
        for line in &directives {
            if !builder.declare(line).map_err(|message| self.error(line.number, message))? {
                return Ok(Applied::Excluded);
            }
        }
        let parts = sides.each_ref().map(|lines| lines.iter().map(|line| builder.read(line)).collect::<Vec<_>>());
        let mut aliases = Vec::new();
        for (name, value) in variant.values.iter().filter(|(name, _)| name.starts_with('%')) {
            match name.strip_suffix(".alias") {
                None if !builder.placeholders.has(name) => {
                    return Err(self.error(self.line, format!("`any` names {name}, which is in no instruction")));
                }
                Some(name) => aliases.extend((value != "distinct").then_some((name, value.as_str()))),
                None => builder.placeholders.set_kind(name, if value == "sgpr" { Kind::Sgpr } else { Kind::Vgpr }),
            }
        }
        let texts = sides.iter().flatten().chain(&directives).map(|line| line.text.as_str());
        builder.placeholders.allocate(target, texts, &aliases).map_err(|message| self.error(self.line, message))?;
        builder.comparison.register_names = builder.placeholders.names();
        // What is wrong with a condition matters only on a target that has the instructions, but `let` must come first.
        let (lets, others): (Vec<&Line>, Vec<&Line>) =
            directives.iter().partition(|line| keyword(&line.text).0 == "let");
        let apply = |builder: &mut Builder<'_>, line: &Line| {
            builder.apply(line).map_err(|message| self.error(line.number, message))
        };
        lets.into_iter().try_for_each(|line| apply(&mut builder, line))?;
        let mut programs = Vec::new();
        for (lines, parts) in sides.iter().zip(&parts) {
            // The first side is code that exists, so only the second may fail to fit.
            builder.binder.crowded.clear();
            match builder.assemble(lines, parts)? {
                Ok(program) => programs.push(program),
                Err(error) => return Ok(Applied::Unassembled(error)),
            }
        }
        others.into_iter().try_for_each(|line| apply(&mut builder, line))?;
        // Where `alias` makes one register of a live and a dead placeholder, it is live.
        let Comparison { live, dead, .. } = &mut builder.comparison;
        dead.retain(|reg| live.iter().all(|live| live.reg != *reg));
        builder.settle_liveness(&parts, &programs);
        let (after, before) = (programs.pop().unwrap_or_default(), programs.pop().unwrap_or_default());
        let Builder { comparison, placeholders, binder, .. } = builder;
        let mut instance =
            Instance { comparison, before, after, placeholders: placeholders.registers, provisos: binder.provisos };
        instance.provisos.extend(binder.crowded);
        instance.provisos.extend(provisos::kept_apart(&instance, variant, &self.aliases()));
        Ok(Applied::Instance(Box::new(instance)))
    }

    /// The pairs of placeholders that some variant puts in one register.
    fn aliases(&self) -> Vec<(&str, &str)> {
        let families =
            self.families.iter().filter_map(|it| Some((it.names.first()?.strip_suffix(".alias")?, &it.rows)));
        families.flat_map(|(name, rows)| rows.iter().flatten().map(move |other| (name, other.as_str()))).collect()
    }
}

impl Builder<'_> {
    /// Handles a directive that instructions depend on. False if it excludes the target.
    fn declare(&mut self, line: &Line) -> Result<bool, String> {
        let items = |text| split_outside(text, |c| c == ',');
        match keyword(&line.text) {
            ("only", list) => return Ok(targets(list)?.contains(&self.target)),
            ("mode", list) => {
                self.comparison.mode =
                    self.comparison.mode.overridden_by(list.parse().map_err(|error| format!("{error}"))?)
            }
            ("const", list) => {
                let (names, ty) = list.split_once(':').unwrap_or((list, "b32"));
                let width = ty
                    .trim()
                    .strip_prefix(['b', 'B'])
                    .and_then(|width| width.parse().ok())
                    .filter(|width| (1..=64).contains(width));
                let width = width.ok_or_else(|| format!("`{}` is no width; write b1 to b64", ty.trim()))?;
                for name in items(names) {
                    if !is_constant_name(name) || !self.constants.declare(&mut self.comparison, name, width) {
                        return Err(format!("`{name}` is not a new name in capitals"));
                    }
                }
            }
            (word, list) if let Some((kind, dwords)) = declared(word) => {
                for name in items(list) {
                    if !matches!(Term::parse(name).0[..], [Node::Placeholder(Placeholder { part: None, .. })]) {
                        return Err(format!("`{name}` is no placeholder; write %name"));
                    }
                    self.placeholders.declare(name, kind, dwords);
                }
            }
            _ => {}
        }
        Ok(true)
    }

    fn read(&mut self, line: &Line) -> Parts {
        let mut parts = Parts::parse(&line.text);
        for written in &mut parts.halves {
            written.mnemonic = respell(codec(self.target), &written.mnemonic, &self.rule.spellings);
            self.placeholders.observe(codec(self.target), written);
        }
        parts
    }

    fn bits(&self, item: &Term) -> Result<Vec<LiveBits>, String> {
        let text = self.placeholders.substitute(item.clone(), self.target)?.to_string();
        names::live_bits(&text, &|name| Reg::named(name, self.target)).map_err(|error| error.to_string())
    }

    /// Handles a directive that depends on the placeholders' registers.
    fn apply(&mut self, line: &Line) -> Result<(), String> {
        let (word, rest) = keyword(&line.text);
        let items = split_outside(rest, |c| c == ',');
        let choice = |no: &str, yes: &str| {
            if rest == no || rest == yes { Ok(rest == yes) } else { Err(format!("`{word}` is `{no}` or `{yes}`")) }
        };
        let equality = &mut self.comparison.equality;
        match word {
            "nan" => equality.any_nan = choice("exact", "any")?,
            "zero" => equality.any_zero = choice("exact", "any")?,
            "lanes" => equality.active_lanes = choice("all", "active")?,
            "races" => equality.no_races = choice("possible", "none")?,
            "assume" | "let" => {
                let (name, text) = if word == "let" {
                    rest.split_once('=').ok_or("write `let NAME = expression`")?
                } else {
                    ("", rest)
                };
                let substituted = self.placeholders.substitute(Term::parse(text.trim()), self.target)?;
                let value =
                    self.constants.evaluate(&mut self.comparison, &substituted).map_err(|error| error.to_string())?;
                if word == "assume" {
                    self.comparison.assume_value(text, value.value).map_err(|error| error.to_string())?;
                } else if !is_constant_name(name.trim()) || !self.constants.define(name.trim(), value) {
                    return Err(format!("`{}` is not a new name in capitals", name.trim()));
                }
            }
            "live" | "dead" => {
                for item in items {
                    let term = Term::parse(item);
                    let bits = self.bits(&term)?;
                    let (live, dead) = (&self.comparison.live, &self.comparison.dead);
                    let is_other =
                        |reg| if word == "live" { dead.contains(&reg) } else { live.iter().any(|it| it.reg == reg) };
                    match word {
                        _ if !self.placeholders.is_shared(&term) && bits.iter().any(|bits| is_other(bits.reg)) => {
                            return Err(format!("`{item}` is both live and dead"));
                        }
                        "live" => self.comparison.live.extend(bits),
                        _ if bits.iter().any(|bits| bits.bits != !0) => {
                            return Err("only a whole register can be dead; name the rest with `live`".into());
                        }
                        _ if bits.iter().any(|bits| matches!(bits.reg, Reg::EXEC_LO | Reg::Mode)) => {
                            return Err("EXEC and MODE are always compared".into());
                        }
                        _ => self.comparison.dead.extend(bits.iter().map(|bits| bits.reg)),
                    }
                }
            }
            "permit" => {
                for name in items {
                    let permission = Permission::ALL.iter().find(|permission| permission.name() == name);
                    self.comparison.permissions.push(
                        *permission
                            .ok_or_else(|| format!("`{name}` is no permission; use contract, reassoc or afn"))?,
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The ways of spelling a line for this target, the one as written first.
    fn spellings(&self, parts: &Parts) -> Result<[Parts; 2], String> {
        let mut written = parts.clone();
        for operand in written.operands_mut() {
            *operand = self.placeholders.substitute(std::mem::take(operand), self.target)?;
        }
        let mut adapted = written.clone();
        adapted.operands_mut().for_each(|operand| *operand = adapt(operand, self.target));
        Ok([written, adapted])
    }

    /// The inner error means that the target cannot assemble the side.
    fn assemble(&mut self, lines: &[Line], parts: &[Parts]) -> Result<Result<Program, Error>, Error> {
        let (codec, mut source, mut symbolic) = (codec(self.target), String::new(), Vec::new());
        let unassembled = |line: &Line, message: String| {
            self.rule.error(line.number, format!("`{}` on {}: {message}", line.text, self.target))
        };
        for (line, parts) in lines.iter().zip(parts) {
            let [written, adapted] = self.spellings(parts).map_err(|message| self.rule.error(line.number, message))?;
            let mut parts =
                if written == adapted || codec.parse(&written.instruction()).is_ok() { written } else { adapted };
            match self.binder.bind(&mut self.constants, &mut self.comparison, &mut parts) {
                Ok(parts) => symbolic.push(parts),
                Err(Failure::Unassembled(message)) => return Ok(Err(unassembled(line, message))),
                Err(Failure::Wrong(error)) => return Err(self.rule.error(line.number, error.to_string())),
            }
            source += &format!("{} {}\n", parts.labels, parts.instruction());
        }
        let mut program = match Program::parse(self.target, "a side", &source) {
            Ok(program) => program,
            Err(Error::Syntax { line, message, .. }) => {
                return Ok(Err(unassembled(&lines[(line - 1).min(lines.len() - 1)], message)));
            }
            Err(error) => return Err(self.rule.error(self.rule.line, error.to_string())),
        };
        for statement in program.statements_mut() {
            self.check_apart(&parts[statement.line - 1], statement)
                .map_err(|message| self.rule.error(lines[statement.line - 1].number, message))?;
            let (line, parts) = (&lines[statement.line - 1], symbolic[statement.line - 1].clone());
            (statement.text, statement.line, statement.symbolic) =
                (line.text.split_whitespace().collect::<Vec<_>>().join(" "), line.number, parts);
        }
        Ok(Ok(program))
    }

    /// Refuses a line without placeholders that uses the register of one. It can hide that in data, as `.long` does.
    fn check_apart(&self, line: &Parts, statement: &Statement) -> Result<(), String> {
        if line.halves.iter().flat_map(|written| &written.operands).any(|it| it.placeholders().next().is_some()) {
            return Ok(());
        }
        let registers = statement.registers(codec(self.target).isa(), self.target.wave());
        match registers.into_iter().find_map(|(reg, _)| self.placeholders.owner(reg)) {
            Some(name) => Err(format!("{name} cannot be kept apart from registers that this line does not name")),
            None => Ok(()),
        }
    }

    /// A placeholder is a temporary if only one side mentions it, and that side writes it and last of all reads it.
    fn settle_liveness(&mut self, sides: &[Vec<Parts>; 2], programs: &[Program]) {
        let (isa, wave) = (codec(self.target).isa(), self.target.wave());
        let uses: Vec<Vec<Vec<(Reg, Access)>>> = programs
            .iter()
            .map(|program| program.statements().iter().map(|statement| statement.registers(isa, wave)).collect())
            .collect();
        let mentions = |side: usize, name: &str| {
            sides[side].iter().flat_map(|line| &line.halves).any(|written| written.mentions(name))
        };
        let is_temporary = |name: &str, reg: Reg| {
            let writes = |statement: &&Vec<(Reg, Access)>| {
                statement.iter().any(|&(other, access)| other == reg && access != Access::Read)
            };
            (0..2).any(|side| {
                let mut touching =
                    uses[side].iter().filter(|statement| statement.iter().any(|&(other, _)| other == reg));
                !mentions(1 - side, name)
                    && touching.next_back().is_some_and(|last| !writes(&last))
                    && touching.any(|statement| writes(&statement))
            })
        };
        let all = &self.placeholders.registers;
        for (name, registers) in all {
            for (&reg, exec) in registers.iter().zip([Reg::EXEC_LO, Reg::EXEC_HI].into_iter().cycle()) {
                if self.comparison.live.iter().any(|live| live.reg == reg) {
                    continue;
                }
                if all.iter().filter(|(_, others)| others.contains(&reg)).all(|(name, _)| is_temporary(name, reg)) {
                    self.comparison.dead.push(reg);
                } else if self.placeholders.is_mask(name) {
                    self.comparison.live.push(LiveBits { mask_of: Some(exec), ..LiveBits::whole(reg) });
                }
            }
        }
    }
}

fn is_constant_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}
