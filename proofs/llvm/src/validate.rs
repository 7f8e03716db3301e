//! Holds a compiler's output against the IR that it was made from.
//!
//! The IR allows many behaviours, and the code must have one of them. So the choices that the IR leaves open are first
//! made as a few inputs suggest that the code made them. The prover then compares that one behaviour with the code.

use std::collections::BTreeSet;
use std::time::Instant;

use waveproof_prover::{Report, Schedule, Verdict};

use crate::abi::mismatch;
use crate::calls::in_ir;
use crate::code::Unit;
use crate::ll::{Module, Tokens, Variable};
use crate::model::{Picks, constant_bytes};
use crate::output::{compare_files, parse_ir};
use crate::prepare::{Plan, Prepared};
use crate::review::{Finding, Review};
use crate::runs::Run;
use crate::{Compiled, Error, Options, Source};

/// How many other sets of choices are tried.
const MAX_TRIES: usize = 40;
const APPROXIMATE: &str = "the sides differ for a result of an approximate instruction that its bound allows, but that the chip may never give";
/// The linkages of what a compiler may drop once nothing refers to it.
const DROPPABLE: [&str; 5] = ["private", "internal", "linkonce", "linkonce_odr", "available_externally"];

/// Decides for each function of the IR whether its code refines it. `llc` has the arguments that the code was compiled
/// with, as far as they are known.
pub fn validate(ir: Source<'_>, code: Compiled<'_>, llc: &[String], options: &Options<'_>) -> Result<Review, Error> {
    let (tokens, run) = (Tokens::new(ir.text), Run::of_command(llc));
    compare_files([code; 2], Some(&parse_ir(ir, &tokens)?), Some(&run), options)
}

/// Lists the functions and the variables of the IR that the code lacks, or has otherwise.
pub(crate) fn account_for(review: &mut Review, module: &Module<'_>, unit: &Unit, options: &Options<'_>) {
    let names = BTreeSet::from_iter(unit.names().map(|name| in_ir(module, name)));
    for (name, function) in module.functions.iter().filter(|(name, _)| !names.contains(name)) {
        let is_wanted = options.only.iter().any(|only| only == name);
        match function.as_ref().is_ok_and(|it| DROPPABLE.iter().any(|linkage| it.prefix.has(linkage))) {
            _ if !is_wanted && !options.only.is_empty() => {}
            true if !is_wanted || options.is_batch => {
                review.leave_out(name, "the code does not have it, and need not".into())
            }
            _ => review.skip(name, "the code does not have it"),
        }
    }
    for name in module.variables.keys().filter(|_| options.only.is_empty() || options.is_batch) {
        data_difference(module, unit, name).into_iter().for_each(|why| review.skip(name, why));
    }
}

/// Why a variable's data in the code may not be what the IR says.
fn data_difference(module: &Module<'_>, unit: &Unit, name: &str) -> Option<String> {
    let Variable { attributes, space, is_constant, ty, initial, alignment } = match module.variables.get(name)? {
        _ if name.starts_with("llvm.") => return None,
        Ok(variable) => variable,
        Err(what) => return Some(format!("it has {what}, which is not modelled")),
    };
    let (initial, labels) =
        (initial.as_ref().filter(|_| !matches!(space, 2 | 3))?, [name.to_owned(), format!(".L{name}")]);
    let Some(datum) = unit.file.contents.data.iter().find(|datum| labels.contains(&datum.name)) else {
        return (!DROPPABLE.iter().any(|linkage| attributes.has(linkage))).then(|| "the code does not have it".into());
    };
    let (Some(wanted), Some(plain)) = (constant_bytes(ty, initial), &datum.plain) else {
        return Some("its value has an address in it, or is too large, and is not compared".into());
    };
    let given = plain.bytes.iter().copied().chain(std::iter::repeat(0));
    let wrong = wanted.iter().zip(given).position(|(wanted, given)| wanted.is_some_and(|byte| byte != given));
    let lacks_room =
        plain.size < ty.stored_bytes() || plain.alignment < attributes.number("align").map_or(1, |_| *alignment);
    match wrong {
        Some(offset) => Some(format!("byte {offset} of its data is not what the IR says")),
        None => (lacks_room || !is_constant && !plain.is_writable)
            .then(|| "it is smaller, less aligned or less writable than the IR says".into()),
    }
}

impl Plan<'_> {
    pub(crate) fn validate(&self) -> Result<Finding, Error> {
        let (start, prover, module) = (Instant::now(), self.options.prover, self.definition.module);
        let mut finding = Finding::new(&self.pair.name, self.pair.target);
        let mut first = Some(self.prepare(Schedule::FIRST.0[0], &Picks::new()));
        let picks =
            first.as_mut().and_then(|first| first.as_mut().ok()).map(|first| self.choose(first)).unwrap_or_default();
        let report = prover.over_schedules(prover.end(start), |schedule| {
            let mut prepared = first.take().unwrap_or_else(|| self.prepare(schedule.0[0], &picks));
            prepared.iter_mut().for_each(|it| it.question.comparison.schedule = Some(schedule));
            // One way of going round its loops may be too much for the model, and another not.
            let may_be_size =
                prepared.as_ref().is_err_and(|why| schedule != Schedule::FIRST || why.contains("of this size"));
            finding = self.decide(prepared)?;
            finding.report.is_partial |= may_be_size;
            Ok::<_, Error>(finding.report.clone())
        })?;
        let mut globals =
            self.callees.with(module, self.definition.function).into_iter().flat_map(|it| it.body.globals());
        let differs =
            |name: &str| Some(format!("as for `@{name}`, {}", data_difference(module, self.pair.units?[1], name)?));
        let beside =
            || globals.find_map(differs).or_else(|| mismatch(self.definition.function, &self.pair.code[1].setup));
        let data = matches!(report.verdict, Verdict::Proved(_)).then(beside).flatten();
        finding.report = data.map_or(report, |why| Report::unknown(format!("the instructions are right, but {why}")));
        // The expansions of divisions and roots count on the chip's own tables, which are better than their bounds.
        if let Verdict::Refuted(it) = &finding.report.verdict
            && !it.counterexample.approximations.is_empty()
        {
            finding.difference = Some(it.counterexample.clone());
            finding.report = Report::unknown(APPROXIMATE);
        } else if let Verdict::Refuted(it) = &finding.report.verdict {
            let name = in_ir(module, &self.pair.name);
            finding.test = crate::reproduce::test(name, self.definition.function, self.pair.target, &it.counterexample);
        }
        finding.report.time = start.elapsed();
        Ok(finding)
    }

    /// The choices under which the IR agrees best with the code. Leaves the question for those in `best`.
    fn choose(&self, best: &mut Prepared) -> Picks {
        let prover = self.options.prover;
        let distance = |it: &Prepared| prover.disagreement(&it.question.comparison, it.question.sides().each_ref());
        let (mut picks, deadline) = (Picks::new(), prover.end(Instant::now()));
        let Some(mut least) = (!best.model.choices.is_empty()).then(|| distance(best)).flatten() else { return picks };
        // All sites of a kind at once, and then each by itself.
        let sites = best.model.choices.clone();
        let kinds = BTreeSet::from_iter(sites.keys().map(|site| site.0));
        let groups = kinds.into_iter().map(|kind| Vec::from_iter(sites.keys().copied().filter(|site| site.0 == kind)));
        let groups = groups.filter(|group| group.len() > 1).chain(sites.keys().map(|&site| vec![site]));
        let tries = groups.flat_map(|group| {
            let options = group.iter().map(|site| sites[site].1).max().unwrap_or(0);
            (0..options).map(move |option| (group.clone(), option))
        });
        for (group, option) in tries.take(MAX_TRIES) {
            if least == 0 || Instant::now() >= deadline {
                break;
            } else if group.iter().all(|site| best.model.choices.get(site).is_none_or(|it| it.0 == option)) {
                continue;
            }
            let mut other = picks.clone();
            other.extend(group.into_iter().map(|site| (site, option)));
            let Ok(prepared) = self.prepare(Schedule::FIRST.0[0], &other) else { continue };
            if let Some(count) = distance(&prepared).filter(|&count| count < least) {
                (least, picks, *best) = (count, other, prepared);
            }
        }
        picks
    }
}
