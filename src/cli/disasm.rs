//! `waveproof disasm`: raw bytes, hex or an ELF code object to assembly text.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use waveproof::{Arch, WaveSize};
use waveproof_encoding::{AsmError, Codec, Listing, Problem, Span, codec, parse_hex};
use waveproof_program::{Image, is_elf};

use super::asm::report;
use super::{Outcome, files, options};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Machine code or an ELF code object [default: standard input].
    file: Option<PathBuf>,
    /// rdna3, rdna3.5, rdna4, cdna3, cdna4, or an LLVM name such as gfx1100. An ELF file names its own.
    #[arg(long, value_name = "A")]
    arch: Option<Arch>,
    /// Lanes in a wave [default: that of an ELF file's first kernel, or 32 on RDNA and 64 on CDNA].
    #[arg(long, value_name = "32|64")]
    wave: Option<WaveSize>,
    /// Read one instruction a line, as hex digits in memory order.
    #[arg(long)]
    hex: bool,
    /// With --hex, print the line `error` for a bad instruction and go on.
    #[arg(long)]
    keep_going: bool,
}

/// The text, and what could not be decoded: its place, under the name that it has in JSON, and why.
#[derive(Default)]
struct Output {
    text: String,
    errors: Vec<(&'static str, u64, String)>,
}

impl Output {
    fn add(&mut self, listing: Listing) {
        self.text = listing.text;
        self.errors =
            listing.undecoded.iter().map(|(offset, error)| ("offset", *offset as u64, error.to_string())).collect();
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let (file, bytes) = (files::label(args.file.as_deref()), files::read_bytes(args.file.as_deref())?);
    let codec_for = |arch: Arch, wave: Option<WaveSize>| options::target(arch, wave).map(codec);
    let mut output = Output::default();
    if is_elf(&bytes) {
        let object = Image::read(&bytes).with_context(|| file.clone())?;
        if let Some(arch) = args.arch.filter(|&arch| arch != object.arch) {
            bail!("{file} is for {}, not {arch}; leave --arch out", object.arch);
        } else if args.hex {
            bail!("{file} is an ELF file, not hex; leave --hex out");
        }
        output.add(object.print(codec_for(object.arch, args.wave.or(object.wave().size()))?));
    } else {
        let codec = codec_for(args.arch.context("--arch is needed unless the input is an ELF file")?, args.wave)?;
        if args.hex {
            output = from_hex(codec, &file, &waveproof_semantics::text::decode(&bytes), args.keep_going);
        } else {
            output.add(codec.disassemble(&bytes));
        }
    }
    if let (Some((_, offset, why)), false) = (output.errors.first(), args.hex) {
        eprintln!("error: {file}: cannot decode {} dwords, the first at {offset:#x}: {why}", output.errors.len());
        if bytes.iter().all(|byte| byte.is_ascii_hexdigit() || byte.is_ascii_whitespace()) {
            eprintln!("note: the input looks like hex digits; --hex reads those");
        }
    }
    if json {
        let errors = output.errors.iter().map(|(key, place, message)| json!({*key: place, "message": message}));
        let lines = output.text.lines().map(str::trim_start);
        files::print_json(&json!({"lines": Value::from_iter(lines), "errors": Value::from_iter(errors)}))?;
    } else if output.errors.is_empty() || args.keep_going || !args.hex {
        files::print(&output.text)?;
    }
    Ok(if output.errors.is_empty() { Outcome::Success } else { Outcome::BadInput })
}

/// With `line_for_line`, a line must hold exactly one instruction; otherwise it may hold several.
fn from_hex(codec: &Codec<'_>, file: &str, text: &str, line_for_line: bool) -> Output {
    let (mut output, mut bytes, mut errors) = (String::with_capacity(4 * text.len()), Vec::new(), Vec::new());
    for (index, line) in text.lines().enumerate() {
        let before = output.len();
        bytes.clear();
        let decoded = parse_hex(line, &mut bytes).and_then(|()| {
            let whole =
                |problem| AsmError { span: Span::new(line.len() - line.trim_start().len(), line.len()), problem };
            for (offset, decoded) in codec.instructions(&bytes) {
                if line_for_line && offset > 0 {
                    return Err(whole(Problem::Expected("one instruction on the line, and bytes are left over")));
                }
                codec.list_instruction(
                    &mut output,
                    &decoded.map_err(|error| whole(Problem::Undecodable(error)))?,
                    None,
                );
                output.push('\n');
            }
            Ok(())
        });
        if let Err(error) = decoded {
            output.truncate(before);
            output.push_str("error\n");
            errors.push((index + 1, line, error));
        }
    }
    report(file, errors.iter().map(|(number, line, error)| (*number, *line, error)), line_for_line);
    let errors = errors.into_iter().map(|(number, _, error)| ("line", number as u64, error.to_string()));
    Output { text: output, errors: errors.collect() }
}
