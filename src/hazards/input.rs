//! Turns an input into the functions of each target that it has code for.

use waveproof_encoding::codec;
use waveproof_program::hazards::Assume;
use waveproof_program::{Assembler, Contents, Function, Image, Wave, bundle, is_elf, named_target};
use waveproof_semantics::text::decode;

use super::{HazardError, Options};
use crate::assembly::AssemblyError;
use crate::{Arch, Target, WaveSize};

/// The byte of an ELF header with the two bits for XNACK, which are both set if it is on.
const XNACK_BYTE: usize = 49;

/// The functions of one text or code object that run in one wave size.
pub(crate) struct Unit<'a> {
    pub(crate) target: Target,
    pub(crate) functions: Vec<Function>,
    pub(super) assume: Assume,
    pub(super) image: &'a Image<'a>,
    pub(super) text: Option<&'a str>,
}

type Visit<'v> = dyn FnMut(Unit<'_>) -> Result<(), HazardError> + 'v;

pub(crate) fn read(input: &[u8], options: &Options, visit: &mut Visit<'_>) -> Result<(), HazardError> {
    if is_elf(input) {
        return object(input, options, visit);
    } else if !bundle::is_bundle(input) {
        return text(&decode(input), options, visit);
    }
    let members = bundle::members(input)?;
    let is_wanted = |chip: &str| chip.parse().is_ok_and(|arch: Arch| options.arch.is_none_or(|wanted| wanted == arch));
    let mut wanted = members.iter().filter(|member| is_wanted(&member.chip)).peekable();
    let found = Vec::from_iter(members.iter().map(|member| member.chip.as_str()));
    match (wanted.peek(), options.arch, found.first()) {
        (Some(_), ..) => wanted.try_for_each(|member| object(&member.bytes, options, visit)),
        (None, _, None) => Err(HazardError::Empty),
        (None, Some(wanted), _) => Err(HazardError::OtherArch { found: found.join(" and "), wanted }),
        (None, None, Some(chip)) => chip.parse::<Arch>().map(drop).map_err(HazardError::from),
    }
}

fn agreed(named: Option<Arch>, options: &Options) -> Result<Arch, HazardError> {
    match (named, options.arch) {
        (Some(found), Some(wanted)) if found != wanted => {
            Err(HazardError::OtherArch { found: found.to_string(), wanted })
        }
        _ => named.or(options.arch).ok_or(HazardError::NoArch),
    }
}

fn target(arch: Arch, wave: Option<WaveSize>) -> Result<Target, HazardError> {
    Ok(wave.map_or(Ok(arch.into()), |wave| Target::new(arch, wave))?)
}

fn assume(options: &Options, says_xnack: bool) -> Assume {
    let mut assume = Assume::default();
    (assume.xnack, assume.rigour) = (options.xnack || says_xnack, options.rigour);
    assume
}

fn object(bytes: &[u8], options: &Options, visit: &mut Visit<'_>) -> Result<(), HazardError> {
    let image = Image::read(bytes)?;
    let usual = target(agreed(Some(image.arch), options)?, options.wave.or(image.wave().size()))?;
    let assume = assume(options, bytes.get(XNACK_BYTE).is_some_and(|flags| flags & 0b11 == 0b11));
    // One object may have kernels of both wave sizes.
    let own = |function: &Function| function.setup.descriptor.as_ref().map(|descriptor| descriptor.wave());
    let is_usual = |function: &Function| options.wave.is_some() || own(function).is_none_or(|it| it == usual.wave());
    let (functions, others): (Vec<_>, Vec<_>) =
        Contents::unprinted(codec(usual), &image).functions.into_iter().partition(is_usual);
    visit(Unit { target: usual, functions, assume, image: &image, text: None })?;
    match others.first().map(own) {
        Some(wave) => {
            visit(Unit { target: target(image.arch, wave)?, functions: others, assume, image: &image, text: None })
        }
        None => Ok(()),
    }
}

fn text(text: &str, options: &Options, visit: &mut Visit<'_>) -> Result<(), HazardError> {
    let chip = named_target(text).map(|(_, chip)| chip);
    let arch = agreed(chip.map(str::parse).transpose()?, options)?;
    let target = target(arch, options.wave.or_else(|| Wave::of_text(arch, text).size()))?;
    let assembly = Assembler::new(codec(target)).with_exits().assemble(text);
    if let Some((_, error)) = assembly.errors().next() {
        return Err(AssemblyError::new(error, text).into());
    }
    let functions = Contents::of_text(codec(target), "", text, &assembly, &|_| false).functions;
    let assume = assume(options, chip.is_some_and(|chip| chip.contains("xnack+")));
    visit(Unit { target, functions, assume, image: &assembly.image, text: Some(text) })
}
