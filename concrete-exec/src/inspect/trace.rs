//! Prints each instruction with what it changed.

use std::collections::BTreeSet;
use std::fmt::Write;

use rustc_hash::FxHashMap;
use waveproof_program::SourceLine;
use waveproof_semantics::definition::Control;
use waveproof_semantics::ir::{Reg, Space};
use waveproof_semantics::isa::{Field, Instruction};
use waveproof_semantics::{Run, Target};

use super::floats::{Float, results};
use super::{Execute, Inspector, Selection, Tap, Touch};
use crate::executor::Code;
use crate::launch::{Monitor, Plan};
use crate::reference::Environment;
use crate::site::Who;
use crate::{Cause, Device, Kernel, Launch, LaunchError, Statistics, Wave};

pub(crate) struct Tracer<'a> {
    code: &'a Code,
    selection: &'a Selection,
    line: &'a mut dyn FnMut(&str),
    /// The running wave. A snippet's has no name.
    who: Option<Who>,
    /// The line of source that was last shown.
    source: Option<SourceLine>,
    /// What [`results`] gives for each instruction, by its address.
    results: FxHashMap<u64, Vec<(Reg, Option<Float>)>>,
    /// The registers in which each wave has floats, for when it stores them.
    floats: FxHashMap<Option<Who>, FxHashMap<Reg, Float>>,
}

/// The registers that differ, with their new values: one, or one for each lane if those differ.
fn changes(before: &Wave, wave: &Wave, results: &[(Reg, Option<Float>)]) -> String {
    let (arch, lanes) = (wave.target().arch(), wave.target().wave().lanes());
    let nonzero = before.nonzero().chain(wave.nonzero()).filter(|&reg| reg != Reg::Pc);
    let written = BTreeSet::from_iter(nonzero.chain(results.iter().map(|&(reg, _)| reg)));
    let differs = |reg| (0..lanes).any(|lane| before.get(reg, lane) != wave.get(reg, lane));
    let (mut text, mut shown) = (String::new(), Run::default());
    for reg in written {
        // Writing to a string cannot fail.
        _ = match results.iter().find(|&&(first, _)| first == reg).and_then(|&(_, float)| float) {
            _ if shown.iter().any(|other| other == reg) => continue,
            None if differs(reg) => write!(text, "  {}={}", reg.name(arch), wave.describe(reg)),
            None => continue,
            Some(float) => {
                shown = Run::new(reg, if float.is_wide() { 2 } else { 1 });
                if !shown.iter().any(differs) {
                    continue;
                }
                let bits = |lane| shown.iter().zip([0, 32]).map(|(reg, low)| wave.get(reg, lane) << low).sum();
                let count = if (1..lanes).all(|lane| bits(lane) == bits(0)) { 1 } else { lanes };
                let values = Vec::from_iter((0..count).map(|lane| float.show(bits(lane))));
                write!(text, "  {}={}", shown.name(arch), values.join(","))
            }
        };
    }
    text
}

impl<'a> Tracer<'a> {
    pub(crate) fn new(code: &'a Code, selection: &'a Selection, line: &'a mut dyn FnMut(&str)) -> Self {
        let (who, source, results, floats) = Default::default();
        Tracer { code, selection, line, who, source, results, floats }
    }

    /// Notes which registers have floats after an instruction. Tells which kind it loads or stores, if any.
    fn follow_floats(&mut self, instruction: &Instruction, target: Target, pc: u64) -> Option<Float> {
        let floats = self.floats.entry(self.who).or_default();
        let effects = waveproof_snapshots::semantics(target.arch()).effects(instruction, target.wave());
        let data = effects.touches().iter().find(|touch| touch.reads && touch.field == Some(Field::Data0));
        let stored = data.map(|data| floats.get(&data.run.iter().next()?).copied());
        let results = self.results.entry(pc).or_insert_with(|| results(self.code, target, pc));
        for &(reg, float) in results.iter() {
            _ = match float {
                Some(float) => floats.insert(reg, float),
                None => floats.remove(&reg),
            };
        }
        stored.unwrap_or_else(|| results.iter().min_by_key(|&&(reg, _)| reg)?.1)
    }

    fn is_watched(&self, touch: &Touch) -> bool {
        self.selection.memory.as_ref().is_none_or(|watched| {
            touch.access.space == Space::Global && touch.address < watched.end && watched.start < touch.bytes().end
        })
    }
}

impl Inspector for Tracer<'_> {
    fn turn(&mut self, who: Who) -> bool {
        self.who = Some(who);
        self.selection.has_wave(who)
    }

    fn step(
        &mut self,
        instruction: &Instruction,
        wave: &mut Wave,
        outside: &mut dyn Environment,
        execute: Execute<'_>,
    ) -> Result<Option<Control>, Cause> {
        let pc = wave.get(Reg::Pc, 0);
        let address = pc.wrapping_sub(self.code.base);
        if self.who.is_some_and(|who| !self.selection.has_wave(who)) {
            return execute(wave, outside);
        }
        let float = self.follow_floats(instruction, wave.target(), pc);
        if !self.selection.has_instruction(address) {
            return execute(wave, outside);
        }
        let (before, mut touches) = (wave.clone(), Vec::new());
        let control = execute(wave, &mut Tap { inner: outside, listener: &mut touches });
        if control == Ok(Some(Control::End)) {
            self.floats.remove(&self.who);
        }
        touches.retain(|touch| self.is_watched(touch));
        if self.selection.memory.is_some() && touches.is_empty() {
            return control;
        }
        // The outermost line is the kernel's own. Its columns would only repeat it.
        let source = self.code.source(pc).pop().map(|mut line| {
            line.column = None;
            line
        });
        if let Some(line) = source.filter(|line| self.source.as_ref() != Some(line)) {
            (self.line)(&format!("; {line}"));
            self.source = Some(line);
        }
        let mut text = self.who.map(|([x, y, z], wave)| format!("({x},{y},{z}) w{wave} ")).unwrap_or_default();
        let printed = waveproof_encoding::codec(wave.target()).print(instruction);
        text += &format!("{address:#06x}: {printed:<48}");
        if self.selection.memory.is_none() {
            text += &changes(&before, wave, &self.results[&pc]);
        }
        for Touch { access, lane, address, writes, value } in touches {
            let value = float.and_then(|float| float.show_memory(value, access.bytes)).unwrap_or(format!("{value:#x}"));
            let (space, verb) = (access.space.name(), if writes { "writes" } else { "reads" });
            match self.selection.memory {
                Some(_) => text += &format!("  lane {lane} {verb} {space}[{address:#x}]={value}"),
                None if writes => text += &format!("  {space}[{address:#x}]={value}"),
                None => {}
            }
        }
        (self.line)(text.trim_end());
        control
    }
}

impl Device<'_> {
    /// Runs a kernel on one thread of the reference interpreter, and gives `line` each instruction and its effect.
    pub fn trace(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        line: impl FnMut(&str),
    ) -> Result<Statistics, LaunchError> {
        self.trace_only(kernel, launch, &Selection::all(), line)
    }

    /// Like [`Device::trace`], for some instructions of some waves. The other waves run at their usual speed.
    pub fn trace_only(
        &mut self,
        kernel: &Kernel,
        launch: &Launch,
        selection: &Selection,
        mut line: impl FnMut(&str),
    ) -> Result<Statistics, LaunchError> {
        if let Some(why) = Plan::new(kernel, launch).ok().and_then(|plan| selection.misfit(&plan)) {
            return Err(LaunchError::Invalid(why));
        }
        self.run(kernel, launch, Monitor::Inspector(&mut Tracer::new(&kernel.loaded.code, selection, &mut line)))
    }
}
