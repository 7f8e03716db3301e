//! Reviews two compilers' output for one file.

use std::collections::BTreeMap;

use waveproof_semantics::WaveSize;

use crate::code::{functions, named_target, wave_of_code};
use crate::function::{Definition, Pair};
use crate::ll::{Attributes, Module, Tokens};
use crate::review::Review;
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

/// Compares assembly function by function. Without the IR, [`Options::live_out`] must say what matters.
pub fn compare_output(sides: [Source<'_>; 2], ir: Option<Source<'_>>, options: &Options<'_>) -> Result<Review, Error> {
    if ir.is_none() && options.live_out.is_empty() {
        let advice = "give --ir FILE.ll for their signatures, or name the results with --live-out";
        return Err(Error::Question(format!(
            "these are whole functions, and assembly does not say what they return; {advice}"
        )));
    }
    let tokens = Tokens::new(ir.map_or("", |ir| ir.text));
    let module = ir.map(|ir| parse_ir(ir, &tokens)).transpose()?;
    let defined = |name: &str| module.as_ref().and_then(|module| module.function(name));
    let named = sides.iter().find_map(|side| named_target(side.text));
    let chip = named.map(|(_, chip)| chip);
    let arch = options.target(chip, None)?.arch();
    let wave = sides.map(|side| wave_of_code(side.text, arch));
    if wave[0].zip(wave[1]).is_some_and(|(first, second)| first != second) {
        return Err(Error::Question("the sides were compiled for different wave sizes".into()));
    }
    let usual = options.target(chip, wave[0].or(wave[1]))?;
    let triple = named.map(|(triple, _)| triple).or(module.as_ref().and_then(|module| module.triple)).unwrap_or("");
    let mut by_target = BTreeMap::new();
    let mut split = |target| -> Result<_, Error> {
        let [first, second] = sides.map(|side| functions(target, side, &|name| defined(name).is_some()));
        by_target.insert(target, [first?, second?]);
        Ok(())
    };
    split(usual)?;
    let own_target = |name: &str| match defined(name) {
        Some(Ok(function)) => {
            options.target(Some(usual.arch().name()), wave_of(&function.attributes).or(Some(usual.wave())))
        }
        _ => Ok(usual),
    };
    let mut others = module.iter().flat_map(|module| &module.functions).filter_map(|(name, _)| own_target(name).ok());
    others.find(|&target| target != usual).map(split).transpose()?;

    let (mut review, mut pairs) = (Review::default(), Vec::new());
    let names = by_target[&usual].each_ref().map(|all| all.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>());
    if let Some(side) = names.iter().position(Vec::is_empty) {
        let hint = "CHECK lines are comments to an assembler; to compare those, give two tests and --check-prefixes";
        return Err(Error::Question(format!("{} has no function. {hint}", sides[side].name)));
    }
    for name in review.pair(&names, sides, options) {
        let target = own_target(name)?;
        let code =
            by_target[&target].each_ref().map(|all| all.iter().find(|(other, _)| other == name).map(|(_, code)| code));
        let definition = match (&module, defined(name)) {
            (Some(module), Some(Ok(function))) => Ok(Some(Definition { module, function, triple, flags: Vec::new() })),
            (_, Some(Err(what))) => Err(format!("its signature has {what}, which is not modelled")),
            (Some(_), None) => Err("the IR does not define it".to_owned()),
            (None, _) => Ok(None),
        };
        match (code, definition) {
            ([Some(Ok(first)), Some(Ok(second))], Ok(definition)) => {
                pairs.push(Pair { name: name.into(), target, code: [first.clone(), second.clone()], definition })
            }
            ([Some(Err(why)), _] | [_, Some(Err(why))], _) => review.skip(name, why),
            (_, definition) => review.skip(name, definition.err().unwrap_or_default()),
        }
    }
    review.decide(&pairs, options, |pair| pair.compare(options))
}
