//! What a graphics API lets a driver assume of a whole shader.

use std::time::Instant;

use waveproof_program::hazards::synchronising;
use waveproof_program::{Transfer, transfer};
use waveproof_semantics::ir::Op;
use waveproof_semantics::lift::State;
use waveproof_semantics::{Mode, Target};

use crate::{Comparison, Error, Permission, Prover, Report, Side, Statement, Terms, Verdict};

/// RADV's float mode for a shader without float controls.
const VULKAN_MODE: &str = "default,ieee=0,denorm32=flush";
const CONTRACTION: &str = "a multiplication and an addition may be fused or split, since nothing is `precise`";

/// A set of terms with a name. Whatever else the [`Terms`] say comes on top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preset {
    /// A whole shader without float controls: f32 denormals are flushed and IEEE mode is off, NaNs and zeros are all
    /// alike, multiply-adds may be fused, some lane is active, the source has no data races, and scratch is dead.
    Vulkan,
}

fn has(side: &Side<'_>, test: impl Fn(&Statement, &str) -> bool) -> bool {
    let name = |id| side.semantics.isa().opcode(id).name.as_str();
    side.program.statements().iter().any(|it| {
        let opcodes = [Some(it.instruction.opcode()), it.instruction.second_opcode()];
        opcodes.into_iter().flatten().any(|id| test(it, name(id)))
    })
}

impl Terms {
    /// Compares two sequences on these terms, with their preset if they have one.
    #[doc(hidden)]
    pub fn compare(&self, prover: &Prover, target: Target, sides: [&Side<'_>; 2]) -> Result<Report, Error> {
        let comparison = match self.preset {
            None => self.comparison(target)?,
            Some(Preset::Vulkan) => self.for_vulkan(target, sides)?,
        };
        comparison.check_live_outs(sides.map(|side| side.program))?;
        let fuses = |side: &&Side<'_>| has(side, |_, name| name.contains("fma"));
        if self.preset.is_some() && sides.iter().any(fuses) {
            return up_to_contraction(prover, comparison, sides);
        }
        prover.compare(&comparison, sides[0], sides[1])
    }

    fn for_vulkan(&self, target: Target, sides: [&Side<'_>; 2]) -> Result<Comparison, Error> {
        let mode = VULKAN_MODE.parse::<Mode>().unwrap_or_default().overridden_by(self.mode);
        let terms = Terms { mode, any_nan: self.any_nan.or(Some(true)), any_zero: true, ..self.clone() };
        let mut comparison = terms.comparison(target)?;

        let exec = State::default().exec(&mut comparison.graph);
        let is_empty = comparison.graph.with(Op::Eq, exec, 0);
        comparison.assumptions.push(("EXEC is not empty".into(), comparison.graph.not(is_empty)));

        let any = |test: &dyn Fn(&Side<'_>, &Statement) -> bool| {
            sides.iter().any(|side| has(side, |statement, _| test(side, statement)))
        };
        // Lanes that meet in an atomic, or on either side of a barrier or a fence, do not race.
        comparison.source_has_no_races =
            !any(&|side, it| synchronising(side.semantics.isa(), &it.instruction).is_some());
        // A part of a shader hands its scratch on to the next.
        let goes_on = any(&|side, it| {
            let transfer = transfer(side.semantics.isa(), &it.instruction, 0);
            it.leaves_to.is_some() || matches!(transfer, Transfer::Call(_) | Transfer::Indirect)
        });
        comparison.scratch_is_dead = !goes_on && sides.iter().all(|side| has(side, |_, name| name == "s_endpgm"));
        Ok(comparison)
    }
}

/// Tries for equality first, so that a verdict names contraction only if it rests on that.
fn up_to_contraction(prover: &Prover, mut comparison: Comparison, sides: [&Side<'_>; 2]) -> Result<Report, Error> {
    let (start, prover) = (Instant::now(), prover.starting_now());
    let mut hasty = prover.clone();
    hasty.deadline = prover.deadline.map(|end| start + end.saturating_duration_since(start) / 6);
    let exact = hasty.compare_explaining(&comparison, sides, false)?;
    if matches!(exact.verdict, Verdict::Proved(_)) {
        return Ok(exact);
    }
    comparison.permissions.push(Permission::Contract);
    let mut report = prover.compare(&comparison, sides[0], sides[1])?;
    if let Verdict::Permitted(_, mut reliance) = report.verdict {
        reliance.assumptions.push(CONTRACTION.into());
        report.verdict = Verdict::Proved(reliance);
    }
    Ok(Report { time: start.elapsed(), ..report })
}
