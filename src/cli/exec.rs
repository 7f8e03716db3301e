//! `waveproof exec`: one wave on a snippet.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value, json};
use waveproof::assembly::Assembled;
use waveproof::emulator::{Reg, Snippet, Wave};
use waveproof::files::label;
use waveproof::{Mode, Outcome, Target};
use waveproof_encoding::parse_hex;

use super::options::{EmulatorArgs, TargetArgs};
use super::streams::{FILES, print, print_json, tracer};
use super::{Reported, options, report_errors};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Assembly in LLVM's syntax.
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    /// Read machine code, as hex digits in memory order.
    #[arg(long)]
    hex: bool,
    /// Start with the low N lanes active [default: all].
    #[arg(long, value_name = "N")]
    lanes: Option<u32>,
    /// Give a register, or a run such as s[2:3], an integer or a float. A list gives one lane each.
    #[arg(long, value_name = "REG=VALUE")]
    set: Vec<String>,
    /// Float settings that differ from the default, such as round=zero,denorm32=flush.
    #[arg(long, value_name = "M")]
    mode: Vec<Mode>,
    #[command(flatten)]
    emulator: EmulatorArgs,
}

/// The bits of an integer, or of a float of this width.
fn number(text: &str, bits: u32) -> Result<u128> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let (negative, digits) = text.strip_prefix('-').map_or((false, text.as_str()), |digits| (true, digits));
    let magnitude = match digits.split_at_checked(2) {
        Some(("0x", digits)) => u128::from_str_radix(digits, 16),
        Some(("0b", digits)) => u128::from_str_radix(digits, 2),
        _ => digits.parse(),
    };
    let most = u128::MAX >> (128 - bits);
    match (magnitude, bits) {
        (Ok(magnitude), _) if negative && magnitude <= most / 2 + 1 => Ok(magnitude.wrapping_neg() & most),
        (Ok(magnitude), _) if !negative && magnitude <= most => Ok(magnitude),
        (Ok(_), _) => bail!("{text} does not fit in {bits} bits"),
        (_, 32) if let Ok(float) = text.parse::<f32>() => Ok(float.to_bits().into()),
        (_, 64) if let Ok(float) = text.parse::<f64>() => Ok(float.to_bits().into()),
        _ => bail!("`{text}` is not a number"),
    }
}

fn set(wave: &mut Wave, assignment: &str) -> Result<()> {
    let (name, values) = assignment.split_once('=').context("expected REG=VALUE")?;
    let target = wave.target();
    let registers = Reg::named(name.trim(), target).filter(|registers| registers.len() <= 4);
    let registers =
        registers.with_context(|| format!("`{name}` is no register of {}, nor a run of up to four", target.arch()))?;
    let bits = if registers == [Reg::Scc] { 1 } else { 32 * registers.len() as u32 };
    let values = values.split(',').map(|value| number(value, bits)).collect::<Result<Vec<_>>>()?;
    let lanes = target.wave().lanes() as usize;
    ensure!(values.len() == 1 || matches!(registers[0], Reg::Vgpr(_)), "{name} has one value for the whole wave");
    ensure!(values.len() <= lanes, "there are {} values for {lanes} lanes", values.len());
    for (reg, low) in registers.into_iter().zip((0..).step_by(32)) {
        let before = wave.clone();
        wave.set_lanes(reg, |lane| match values.get(if values.len() == 1 { 0 } else { lane as usize }) {
            Some(value) => u64::from((value >> low) as u32),
            None => before.get(reg, lane),
        });
    }
    Ok(())
}

fn code(args: &Args, target: Target) -> Result<Vec<u8>> {
    let (file, text) = (label(&args.file), FILES.read_text(&args.file)?);
    let mut bytes = Vec::new();
    if args.hex {
        let mut line_bytes = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            line_bytes.clear();
            if let Err(error) = parse_hex(line, &mut line_bytes) {
                eprintln!("{}", error.render_at(&file, number, line));
                bail!(Reported);
            }
            bytes.extend(&line_bytes);
        }
        ensure!(bytes.len() % 4 == 0, "{file} has {} bytes, and instructions are whole dwords", bytes.len());
    } else {
        let assembled = Assembled::new(target, &text);
        report_errors(assembled.errors(&file), assembled.count_errors(), false);
        ensure!(assembled.count_errors() == 0, Reported);
        if let Some(what) = assembled.unresolved() {
            bail!("{file} cannot run alone: {what}");
        }
        bytes.extend(assembled.bytes());
    }
    ensure!(!bytes.is_empty(), "{file} has no instruction in it; write `s_nop 0` to mean nothing");
    Ok(bytes)
}

/// The registers that are not 0, then the three that are always shown, each with a value or one for each lane.
fn registers(wave: &Wave) -> Vec<(String, Vec<u64>)> {
    let target = wave.target();
    let masks =
        [("vcc", Reg::named("vcc", target)), ("exec", Reg::named("exec", target)), ("scc", Some(vec![Reg::Scc]))];
    let masks = masks.map(|(name, parts)| (name, parts.unwrap_or_default()));
    let plain = wave.nonzero().filter(|reg| matches!(reg, Reg::Sgpr(_) | Reg::Vgpr(_)));
    let plain = plain.filter(|reg| !masks.iter().any(|(_, parts)| parts.contains(reg))).map(|reg| {
        let lanes = if matches!(reg, Reg::Vgpr(_)) { target.wave().lanes() } else { 1 };
        (reg.name(target.arch()), (0..lanes).map(|lane| wave.get(reg, lane)).collect())
    });
    let joined = |parts: &[Reg]| parts.iter().rev().fold(0, |value, &reg| value << 32 | wave.get(reg, 0));
    plain.chain(masks.iter().map(|(name, parts)| (name.to_string(), vec![joined(parts)]))).collect()
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let target = args.target.target()?;
    let code = code(&args, target)?;
    let mut snippet = Snippet::new(target, &code);
    let (most, lanes) = (target.wave().lanes(), args.lanes.unwrap_or(target.wave().lanes()));
    ensure!(lanes <= most, "--lanes {lanes} is more than the {most} lanes of the wave");
    snippet.wave.set_exec(u64::MAX.checked_shr(64 - lanes).unwrap_or(0));
    let mode = options::mode(Mode::STANDARD, &args.mode);
    snippet.wave.set(Reg::Mode, mode.register(target.arch()).into());
    for assignment in &args.set {
        set(&mut snippet.wave, assignment).with_context(|| format!("--set {assignment}"))?;
    }
    (snippet.executor, snippet.budget) = (args.emulator.executor(), args.emulator.budget);
    let instructions = if args.emulator.trace { snippet.trace(tracer()) } else { snippet.run() };
    let instructions = instructions.map_err(|fault| anyhow!(fault))?;
    let (registers, hex) = (registers(&snippet.wave), |value: &u64| format!("{value:#x}"));
    if json {
        let entry = |(name, values): (String, Vec<u64>)| match &values[..] {
            [value] => (name, Value::from(hex(value))),
            _ => (name, values.iter().map(hex).collect()),
        };
        let (registers, mode) = (Map::from_iter(registers.into_iter().map(entry)), snippet.wave.get(Reg::Mode, 0));
        print_json(&json!({"registers": registers, "mode": hex(&mode), "instructions": instructions}))?;
    } else {
        let line = |(name, values): &(String, Vec<u64>)| {
            let same = values.iter().all(|value| *value == values[0]);
            let shown = if same {
                1
            } else {
                values.iter().rposition(|&value| value != 0).map_or(0, |last| last + 1).max(lanes as usize)
            };
            format!("{name} = {}\n", values[..shown].iter().map(hex).collect::<Vec<_>>().join(","))
        };
        print(registers.iter().map(line).collect::<String>())?;
    }
    Ok(Outcome::Success)
}
