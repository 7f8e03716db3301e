//! After a refutation, finds out whether the sides differ only in some corner that the user may not care about.
//!
//! Each counterexample suggests a restriction that would exclude it. If the question is proved after a few of those,
//! they are reported. If not, the last counterexample is the most ordinary one, and is shown instead of the first.

use std::time::{Duration, Instant};

use waveproof_semantics::ir::{FloatFormat, Op, Reg};
use waveproof_semantics::{Mode, WaveSize};

use crate::question::Question;
use crate::report::{Exclusion, Refutation, Report, Verdict};
use crate::witness::Findings;
use crate::{Comparison, LiveBits, Side};

const TOTAL_TIME: Duration = Duration::from_secs(3);
const TIME_EACH: Duration = Duration::from_secs(1);
const MAX_RESTRICTIONS: usize = 10;
/// The mode of graphics shaders, in which output modifiers work.
const GRAPHICS: &str = "default,ieee=0,denorm32=flush,denorm16=flush";
/// Each setting's bits, and its values.
const SETTINGS: [(u32, &[u32]); 7] = [
    (0x3, &[0, 1, 2, 3]),
    (0xc, &[0, 4, 8, 12]),
    (0x30, &[0x30, 0x20, 0x10, 0]),
    (0xc0, &[0xc0, 0x80, 0x40, 0]),
    (Mode::IEEE, &[0, Mode::IEEE]),
    (Mode::DX10_CLAMP, &[0, Mode::DX10_CLAMP]),
    (Mode::FP16_OVERFLOW, &[0, Mode::FP16_OVERFLOW]),
];

#[derive(Clone, Debug, PartialEq)]
enum Restriction {
    Mode(Mode),
    /// The differences, and the assumption on registers and in the user's names.
    Assume(&'static str, String, String),
    ActiveLanes,
    NoRaces,
    AnyNan,
    AnyZero,
    Dead(Reg),
    LowHalf(Reg),
}

/// Decides the same two sides on other terms, by a deadline.
type Decide<'a> = &'a dyn Fn(&Comparison, Instant) -> Option<(Report, Option<Findings>)>;

struct Explainer<'a> {
    decide: Decide<'a>,
    question: Question<'a>,
    deadline: Instant,
    /// The free bits of MODE that the goal reads.
    mode_bits: u32,
}

pub(crate) fn explain(
    decide: Decide<'_>,
    comparison: &Comparison,
    sides: [&Side<'_>; 2],
    deadline: Instant,
    refutation: &mut Refutation,
    mut findings: Findings,
) {
    let Ok(question) = Question::new(comparison, sides, crate::Schedule::FIRST, deadline) else { return };
    let graph = &question.goal.graph;
    let mode_bits =
        graph.reachable(question.goal.roots()).into_iter().fold(0, |bits, value| match graph.node(value).op {
            Op::Extract(low) if graph.node(value).args()[0] == question.input(Reg::Mode) => {
                bits | (u32::MAX >> (32 - graph.width(value))) << low
            }
            _ => bits,
        });
    let explainer = Explainer { decide, question, deadline: deadline.min(Instant::now() + TOTAL_TIME), mode_bits };
    let (mut chosen, first) = (Vec::new(), refutation.counterexample.clone());
    while chosen.len() < MAX_RESTRICTIONS {
        let Some(restriction) = explainer.suggest(&findings, &chosen) else { break };
        chosen.push(restriction);
        match explainer.decide(&chosen) {
            (Some(Verdict::Proved(_) | Verdict::Permitted(..)), _) => {
                refutation.counterexample = first;
                return explainer.conclude(chosen, refutation);
            }
            (Some(Verdict::Refuted(next)), Some(found)) => {
                // A counterexample that is about another register, or other bits, is no more ordinary.
                if !chosen
                    .iter()
                    .any(|restriction| matches!(restriction, Restriction::Dead(_) | Restriction::LowHalf(_)))
                {
                    refutation.counterexample = next.counterexample;
                }
                findings = found;
            }
            _ => return,
        }
    }
    // It fails in the usual mode. Rewrites that use output modifiers are meant for another.
    if mode_bits != 0 {
        chosen.retain(|restriction| !matches!(restriction, Restriction::Mode(_)));
        chosen.push(Restriction::Mode(GRAPHICS.parse().unwrap_or_default()));
        while chosen.len() < MAX_RESTRICTIONS {
            match explainer.decide(&chosen) {
                (Some(Verdict::Proved(_) | Verdict::Permitted(..)), _) => {
                    return explainer.conclude(chosen, refutation);
                }
                (_, Some(found)) if let Some(restriction) = explainer.suggest(&found, &chosen) => {
                    chosen.push(restriction)
                }
                _ => return,
            }
        }
    }
}

impl Explainer<'_> {
    fn suggest(&self, findings: &Findings, chosen: &[Restriction]) -> Option<Restriction> {
        let (comparison, runs) = (self.question.comparison, &self.question.runs);
        let (reg, [a, b]) = findings.register.map_or((None, [0, 0]), |(reg, values)| (Some(reg), values));
        // The low half of an f64 says nothing about its class, so any float result is given the benefit of the doubt.
        let floats = self.question.goal.has(|op| op == Op::Cast);
        let wide = findings.floats.iter().any(|(text, ..)| text.ends_with("f64")) || reg.is_none();
        let both_nan = [(FloatFormat::F32, 0), (FloatFormat::F16, 0), (FloatFormat::F16, 16), (FloatFormat::Bf16, 0)]
            .into_iter()
            .any(|(format, low)| {
                [a, b].iter().all(|bits| format.to_f64(bits >> low & (format.sign_bit() * 2 - 1)).is_nan())
            });
        let not_nan = |pick: fn(&(String, String, bool)) -> &String| {
            findings.floats.iter().map(|float| format!("!isNAN({})", pick(float))).collect::<Vec<_>>().join(" && ")
        };
        let assume = |differences, text: String| Restriction::Assume(differences, text.clone(), text);
        let full = comparison.target.wave().full_mask();
        let all_active =
            format!("exec == {full:#x}{}", if comparison.target.wave() == WaveSize::W64 { "ULL" } else { "" });
        let is_flag = |reg: Reg| matches!(reg, Reg::Scc | Reg::VCC_LO | Reg::VCC_HI);
        let is_extra = |reg: Reg| {
            matches!(reg, Reg::Vgpr(_) | Reg::Sgpr(..126)) && runs.iter().any(|run| !run.written().contains(&reg))
        };
        let has_mode = chosen.iter().any(|restriction| matches!(restriction, Restriction::Mode(_)));
        let candidates = [
            (findings.unusual_mode && !has_mode).then_some(Restriction::Mode(Mode::STANDARD)),
            (findings.exec == 0).then(|| assume("when EXEC is empty", "exec != 0".into())),
            findings.lane_is_inactive.then_some(Restriction::ActiveLanes),
            (findings.has_race && !comparison.equality.no_races).then_some(Restriction::NoRaces),
            (floats && (both_nan || wide) && !comparison.equality.any_nan).then_some(Restriction::AnyNan),
            (floats && ((a ^ b) & 0x7fff_7fff == 0) && !comparison.equality.any_zero).then_some(Restriction::AnyZero),
            findings.floats.iter().any(|float| float.2).then(|| {
                Restriction::Assume("when an input is a NaN", not_nan(|float| &float.0), not_nan(|float| &float.1))
            }),
            reg.filter(|&reg| is_flag(reg) || is_extra(reg)).map(Restriction::Dead),
            reg.filter(|reg| {
                matches!(reg, Reg::Vgpr(_) | Reg::Sgpr(..106)) && (a ^ b) & 0xffff == 0 && !findings.is_whole_float
            })
            .map(Restriction::LowHalf),
            (findings.exec != full && reg.is_some()).then(|| assume("when some lanes are inactive", all_active)),
        ];
        candidates.into_iter().flatten().find(|restriction| !chosen.contains(restriction))
    }

    fn restricted(&self, restrictions: &[Restriction]) -> Option<Comparison> {
        let mut comparison = self.question.comparison.clone();
        for restriction in restrictions {
            match restriction {
                Restriction::Mode(mode) => comparison.mode = mode.overridden_by(comparison.mode),
                Restriction::Assume(_, text, _) => comparison.assume(text).ok()?,
                Restriction::ActiveLanes => comparison.equality.active_lanes = true,
                Restriction::NoRaces => comparison.equality.no_races = true,
                Restriction::AnyNan => comparison.equality.any_nan = true,
                Restriction::AnyZero => comparison.equality.any_zero = true,
                Restriction::Dead(reg) => comparison.dead.push(*reg),
                Restriction::LowHalf(reg) => {
                    if comparison.live.iter().all(|live| live.reg != *reg) {
                        comparison.live.push(LiveBits::whole(*reg));
                    }
                    comparison.live.iter_mut().filter(|live| live.reg == *reg).for_each(|live| live.bits &= 0xffff);
                }
            }
        }
        Some(comparison)
    }

    fn decide(&self, restrictions: &[Restriction]) -> (Option<Verdict>, Option<Findings>) {
        let deadline = self.deadline.min(Instant::now() + TIME_EACH);
        let comparison = self.restricted(restrictions).filter(|_| Instant::now() < deadline);
        let decided = comparison.and_then(|comparison| (self.decide)(&comparison, deadline));
        decided.map_or((None, None), |(report, findings)| (Some(report.verdict), findings))
    }

    fn holds(&self, restrictions: &[Restriction]) -> bool {
        matches!(self.decide(restrictions).0, Some(Verdict::Proved(_) | Verdict::Permitted(..)))
    }

    /// Drops what the proof does not need, and reports the rest.
    fn conclude(&self, mut chosen: Vec<Restriction>, refutation: &mut Refutation) {
        for index in (0..chosen.len() - 1).rev() {
            let without = [&chosen[..index], &chosen[index + 1..]].concat();
            if self.holds(&without) {
                chosen = without;
            }
        }
        let arch = self.question.comparison.target.arch();
        for index in 0..chosen.len() {
            let Restriction::Mode(whole) = chosen[index] else { continue };
            let (register, mut trial) = (whole.register(arch), chosen.clone());
            let mut with = |register: u32, named: u32| {
                trial[index] = Restriction::Mode(Mode::from_register(register, named));
                self.decide(&trial).0.map_or("unknown", |verdict| verdict.name())
            };
            let relevant = || SETTINGS.into_iter().filter(|(bits, _)| bits & self.mode_bits != 0);
            let mut named = whole.named_bits();
            for (bits, _) in SETTINGS {
                if matches!(with(register, named & !bits), "proved" | "permitted") {
                    named &= !bits;
                }
            }
            for (bits, values) in relevant().filter(|(bits, _)| bits & named != 0) {
                let rows = values.iter().map(|value| register & !bits | value);
                let rows: Vec<_> = rows
                    .map(|register| {
                        (Mode::from_register(register, named).to_string(), with(register, named).to_owned())
                    })
                    .collect();
                refutation
                    .modes
                    .extend(rows.into_iter().filter(|row| !refutation.modes.contains(row)).collect::<Vec<_>>());
            }
            chosen[index] = Restriction::Mode(Mode::from_register(register, named));
        }
        let mut exclusions: Vec<Exclusion> =
            chosen.iter().map(|restriction| self.describe(restriction, &chosen)).collect();
        // Several registers share one `--live-out`.
        for index in 1..exclusions.len() {
            if exclusions[..index].iter().any(|earlier| earlier.flag == exclusions[index].flag) {
                exclusions[index].flag.clear();
            }
        }
        refutation.holds_with = exclusions;
    }

    fn describe(&self, restriction: &Restriction, all: &[Restriction]) -> Exclusion {
        let comparison = self.question.comparison;
        let live_out = || {
            let kept = self.question.live.iter().filter(|live| {
                !all.contains(&Restriction::Dead(live.reg)) && !matches!(live.reg, Reg::Mode | Reg::Hw(_))
            });
            let name = |live: &LiveBits| match if all.contains(&Restriction::LowHalf(live.reg)) {
                live.bits & 0xffff
            } else {
                live.bits
            } {
                u32::MAX => comparison.name(live.reg),
                0xffff => format!("{}.l", comparison.name(live.reg)),
                bits => {
                    format!("{}[{}:{}]", comparison.name(live.reg), bits.max(1).ilog2(), bits.trailing_zeros() % 32)
                }
            };
            format!("--live-out {}", kept.map(name).collect::<Vec<_>>().join(","))
        };
        let (differences, flag, directive): (String, String, String) = match restriction {
            Restriction::Mode(mode) => {
                let whole = mode.overridden_by(comparison.mode);
                ("in other float modes".into(), format!("--mode {whole}"), format!("mode {whole}"))
            }
            Restriction::Assume(differences, text, named) => {
                ((*differences).into(), format!("--assume '{text}'"), format!("assume {named}"))
            }
            Restriction::ActiveLanes => ("in inactive lanes".into(), "--active-lanes".into(), "lanes active".into()),
            Restriction::NoRaces => {
                ("when lanes touch the same memory".into(), "--no-races".into(), "races none".into())
            }
            Restriction::AnyNan => ("in NaN payloads".into(), "--nan any".into(), "nan any".into()),
            Restriction::AnyZero => ("in the sign of zero".into(), "--nsz".into(), "zero any".into()),
            Restriction::Dead(reg) => (
                format!("in {}, which could be dead", comparison.name(*reg)),
                live_out(),
                format!("dead {}", comparison.name(*reg)),
            ),
            Restriction::LowHalf(reg) => (
                format!("in the high bits of {}", comparison.name(*reg)),
                live_out(),
                format!("live {}.l", comparison.name(*reg)),
            ),
        };
        Exclusion { differences, flag, directive }
    }
}
