//! Reviews two compilers' output for one file.

use std::collections::{BTreeMap, HashMap};

use waveproof_program::{Wave, bundle};
use waveproof_prover::{Comparison, Program};
use waveproof_semantics::{Target, WaveSize};

use crate::calls::in_ir;
use crate::code::{Compiled, Unit};
use crate::function::{Definition, Pair};
use crate::ll::{Attributes, Module, Tokens};
use crate::review::Review;
use crate::runs::Run;
use crate::{Error, Options, Source};

pub(crate) fn parse_ir<'t>(source: Source<'_>, tokens: &'t Tokens<'t>) -> Result<Module<'t>, Error> {
    let module =
        Module::parse(tokens).map_err(|(line, message)| Error::Syntax { file: source.name.into(), line, message })?;
    if module.functions.is_empty() {
        return Err(Error::Question(format!("{} defines no function; it must be LLVM IR as text", source.name)));
    }
    Ok(module)
}

/// The wave size in a list of target features.
pub(crate) fn wave_in(features: &str) -> Option<WaveSize> {
    features.rsplit(',').find_map(|feature| feature.trim().strip_prefix("+wavefrontsize")?.parse().ok())
}

pub(crate) fn wave_of(attributes: &Attributes<'_>) -> Option<WaveSize> {
    wave_in(attributes.text("target-features")?)
}

/// Compares two compilations function by function. Without the IR, [`Options::live_out`] must say what a function
/// returns, unless it is a kernel. The code objects of two bundles are paired by their chips.
pub fn compare_output(
    sides: [Compiled<'_>; 2],
    ir: Option<Source<'_>>,
    options: &Options<'_>,
) -> Result<Review, Error> {
    let tokens = Tokens::new(ir.map_or("", |ir| ir.text));
    let module = ir.map(|ir| parse_ir(ir, &tokens)).transpose()?;
    let members = |side| match side {
        Compiled::Object(name, bytes) if bundle::is_bundle(bytes) => {
            bundle::members(bytes).map(Some).map_err(|error| Error::Question(format!("{name}: {error}")))
        }
        _ => Ok(None),
    };
    let bundles = [members(sides[0])?, members(sides[1])?];
    if bundles.iter().all(Option::is_none) {
        return compare_files(sides, module.as_ref(), None, options);
    }
    // A library has a bundle for each of its source files, so a chip may come up again.
    let [first, second] = [0, 1].map(|side| {
        let mut counts = HashMap::new();
        let is_wanted = |member: &&bundle::Member<'_>| options.arch.is_none_or(|arch| member.chip.parse() == Ok(arch));
        let members = bundles[side].iter().flatten().filter(is_wanted).map(|member| {
            let count = *counts.entry(&member.chip).and_modify(|count| *count += 1).or_insert(1);
            let label = if count == 1 { member.chip.clone() } else { format!("{} #{count}", member.chip) };
            (label, Compiled::Object(sides[side].name(), &member.bytes))
        });
        BTreeMap::from_iter(members)
    });
    match (&bundles, Vec::from_iter(first.values()).as_slice(), Vec::from_iter(second.values()).as_slice()) {
        ([_, None], &[&only], _) => return compare_files([only, sides[1]], module.as_ref(), None, options),
        ([None, _], _, &[&only]) => return compare_files([sides[0], only], module.as_ref(), None, options),
        ([Some(_), Some(_)], [_, ..], _) => {}
        _ => return Err(Error::Question("--arch must choose one code object of the bundle".into())),
    }
    let mut review = Review::default();
    for (label, &before) in &first {
        match second.get(label).map(|&after| compare_files([before, after], module.as_ref(), None, options)) {
            Some(Ok(part)) => review.absorb(label, part),
            Some(Err(error)) => review.skip(label, error.to_string()),
            None => review.skip(label, format!("only the first side, {}, has code for it", sides[0].name())),
        }
    }
    for label in second.keys().filter(|label| !first.contains_key(*label)) {
        review.leave_out(label, format!("only the second side, {}, has code for it", sides[1].name()));
    }
    Ok(review)
}

/// With `compilation`, the sides are the same file, which is held against the IR that it was compiled from in that way.
pub(crate) fn compare_files(
    sides: [Compiled<'_>; 2],
    module: Option<&Module<'_>>,
    compilation: Option<&Run>,
    options: &Options<'_>,
) -> Result<Review, Error> {
    let defined = |name: &str| module.and_then(|module| module.function(in_ir(module, name)));
    let named = sides[0].target()?.or(sides[1].target()?);
    let (given, features) = (|name| compilation?.value(name), compilation.map(Run::features).unwrap_or_default());
    let arch = options.target(named.map(|(_, chip)| chip).or(given("mcpu")), None)?.arch();
    let waves = [sides[0].wave(arch)?, sides[1].wave(arch)?];
    let wave =
        waves[0].with(waves[1]).ok_or(Error::Question("the sides were compiled for different wave sizes".into()))?;
    let usual = options.target(Some(arch.name()), wave.size().or(wave_in(&features)))?;
    let shared = Run::of_command(&options.llc);
    let run = compilation.unwrap_or(&shared);
    let triple = named
        .map(|(triple, _)| triple)
        .or(run.value("mtriple"))
        .or(module.and_then(|module| module.triple))
        .unwrap_or("");
    let read = |target| {
        let distinct = &sides[..2 - usize::from(compilation.is_some())];
        distinct
            .iter()
            .map(|&side| Unit::read(side, target, &|name| defined(name).is_some()))
            .collect::<Result<Vec<_>, _>>()
    };
    // One file may have code for both wave sizes.
    let units = read(usual)?;
    let files = both(&units);
    let described = |name: &str| Some(files[0].find(name)?.setup.descriptor.as_ref()?.wave());
    let own_wave = |name: &str| defined(name).and_then(|it| wave_of(&it.as_ref().ok()?.attributes));
    let own_target = |name: &str| {
        let other = described(name).filter(|&wave| wave != usual.wave());
        options.target(Some(arch.name()), other.or(own_wave(name)).or(Some(usual.wave())))
    };
    let other = files[0].names().filter_map(|name| own_target(name).ok()).find(|&target| target != usual);
    let other = other.map(read).transpose()?;

    let (mut review, mut pairs) = (Review::default(), Vec::new());
    let names = files.map(|it| Vec::from_iter(it.names()));
    if let Some(side) =
        files.iter().position(|it| it.file.contents.functions.iter().all(|it| it.size == 0 && !it.is_declared))
    {
        let hint = "CHECK lines are comments to an assembler; to compare those, give two tests and --check-prefixes";
        return Err(Error::Question(format!("{} has no function. {hint}", sides[side].name())));
    }
    // Nothing outside can call a local function, and whatever inside does is compared by itself.
    let may_be_missing = |side: usize, name: &str| match files[side].get(name) {
        Ok(function) if function.setup.is_local == Some(true) && function.setup.descriptor.is_none() => true,
        _ => side == 1 && defined(name).is_none(),
    };
    for name in review.pair_unless(&names, sides.map(Compiled::name), options, &may_be_missing) {
        if compilation.is_some() && defined(name).is_none() && may_be_missing(0, name) {
            review.leave_out(name, "the compiler made it, and it is checked as part of its callers".into());
            continue;
        }
        let is_said = options.wave.or(own_wave(name)).is_some()
            || given("mcpu").is_some()
            || other.is_some() && described(name).is_some();
        let (target, is_open) = (own_target(name)?, !is_said && (wave == Wave::Open || other.is_some()));
        let definition = match (module, defined(name)) {
            (Some(module), Some(Ok(function))) => Ok(Some(Definition::new(module, function, triple).compiled_by(run))),
            (_, Some(Err(what))) => Err(format!("its signature has {what}, which is not modelled")),
            (Some(_), None) => Err("the IR does not define it".to_owned()),
            (None, _) => Ok(None),
        };
        let [first, second] = other.as_deref().filter(|_| target != usual).map_or(files, both);
        let pair = definition.and_then(|definition| {
            // What is given to inline assembly is compared with the assembly itself set apart.
            let is_same = first
                .get(name)
                .ok()
                .zip(second.get(name).ok())
                .is_some_and(|(a, b)| (a.digest, &a.setup.inline_assembly) == (b.digest, &b.setup.inline_assembly));
            let has_operands = definition.as_ref().is_some_and(|it| it.function.body.passes_to_assembly());
            let is_apart = compilation.is_some() || has_operands && !is_same;
            let units = [first, second].map(|unit| unit.apart.as_deref().filter(|_| is_apart).unwrap_or(unit));
            let code = [units[0].get(name)?, units[1].get(name)?];
            let shared = code.iter().flat_map(|it| &it.aliases).find(|alias| defined(alias).is_some());
            if let Some(alias) = shared.filter(|_| code[0].digest != code[1].digest) {
                return Err(format!("it shares its code with `{alias}`, which the IR defines otherwise"));
            } else if let Some(wave) = described(name).filter(|&wave| wave != target.wave()) {
                return Err(format!("its descriptor is for wave{wave}"));
            }
            let is_launched = code.iter().any(|it| it.setup.descriptor.is_some() || !it.returns);
            let difference = first.file.contents.difference(&second.file.contents, is_launched);
            Ok(Pair {
                name: name.into(),
                target,
                is_open,
                code,
                units: Some(units),
                is_stated: compilation.is_some(),
                definition,
                difference,
            })
        });
        match pair {
            Ok(pair) => pairs.push(pair),
            Err(why) => review.skip(name, why),
        }
    }
    for (name, matter) in files[0].file.contents.data_differences(&files[1].file.contents) {
        if options.is_batch || options.only.is_empty() {
            review.skip(name, matter);
        }
    }
    if let (Some(module), Some(_)) = (module, compilation) {
        crate::validate::account_for(&mut review, module, files[0], options);
    }
    check_live_outs(&pairs, usual, options)?;
    review.decide(&pairs, options, |pair| pair.compare(options))
}

/// The first and the last.
fn both(units: &[Unit]) -> [&Unit; 2] {
    [&units[0], &units[units.len() - 1]]
}

/// A live-out may be one that some functions leave alone, but not one that all do.
fn check_live_outs(pairs: &[Pair<'_>], target: Target, options: &Options<'_>) -> Result<(), Error> {
    if options.terms.live_out.is_empty() || pairs.iter().all(|pair| pair.code[0].digest == pair.code[1].digest) {
        return Ok(());
    }
    let mut comparison = Comparison::new(target, options.terms.mode);
    let programs = Vec::from_iter(pairs.iter().flat_map(|pair| pair.code).map(|it| Program::of(it.clone())));
    let named = options.terms.live_out.iter().try_for_each(|register| comparison.live_out(register));
    named.and_then(|()| comparison.check_live_outs(&programs)).map_err(|error| Error::Question(error.to_string()))
}
