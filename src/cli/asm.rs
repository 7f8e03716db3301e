//! `waveproof asm`: assembly text to bytes or hex.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;
use waveproof_encoding::{AsmError, Codec, codec, push_hex};
use waveproof_program::{Assembler, Assembly, Code, Fixup, Item};

use super::options::TargetArgs;
use super::{Outcome, files};

/// How many errors are shown unless the user asks to keep going.
const MOST_ERRORS: usize = 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Assembly in LLVM's syntax, or the output of llc, clang -S or llvm-objdump -d [default: standard input].
    file: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
    /// Write one instruction a line, as hex digits in memory order.
    #[arg(long)]
    hex: bool,
    /// Write the output despite errors. With --hex, a bad instruction gives the line `error`.
    #[arg(long)]
    keep_going: bool,
    /// Write to this file instead of standard output.
    #[arg(short, long, value_name = "OUT")]
    out: Option<PathBuf>,
}

/// Shows errors, each given with its line number and the text that its span is in.
pub(super) fn report<'a>(file: &str, errors: impl Iterator<Item = (usize, &'a str, &'a AsmError)>, all: bool) {
    let mut out = std::io::BufWriter::new(std::io::stderr().lock());
    let mut errors = errors.fuse();
    // Nothing can be done about a closed standard error.
    for (line, text, error) in errors.by_ref().take(if all { usize::MAX } else { MOST_ERRORS }) {
        _ = writeln!(out, "{}", error.render_at(file, line, text));
    }
    if let more @ 1.. = errors.count() {
        _ = writeln!(out, "and {more} more errors; --keep-going shows all");
    }
}

pub(super) fn run(args: Args, json: bool) -> Result<Outcome> {
    let codec = codec(args.target.target()?);
    let out = args.out.as_deref().filter(|path| path.as_os_str() != "-");
    if !args.hex && !json && out.is_none() && std::io::stdout().is_terminal() {
        bail!("the output is binary; use --hex or -o FILE");
    }
    let (file, text) = (files::label(args.file.as_deref()), files::read_text(args.file.as_deref())?);
    let output = out.map(files::Output::claim).transpose()?;
    // After `-o`, a pattern such as `*.s` makes the first source the output.
    if let Some(path) = out.filter(|path| files::has_extension(path, &["s", "asm"]) && path.is_file()) {
        bail!("{} is named like assembly, and would be lost; remove it or write elsewhere", path.display());
    }
    let program = Assembler::new(codec).assemble(&text);
    let code = program.code();
    report(&file, program.errors().map(|(statement, error)| (statement.line, text.as_str(), error)), args.keep_going);
    if let [first, rest @ ..] = &code.unresolved[..] {
        let others = if rest.is_empty() { String::new() } else { format!(" and {} more references", rest.len()) };
        let (symbol, suffix) = (&program.image.symbols[first.symbol].name, first.fixup.suffix());
        let why = if first.fixup == Fixup::Branch { "is not in the text" } else { "would be filled in by a linker" };
        eprintln!("warning: `{symbol}{suffix}`{others} {why}, and left as 0");
    }
    let failed = program.errors().next().is_some();
    if !failed || args.keep_going {
        let hex = args.hex.then(|| hex_lines(&program, &code, args.keep_going));
        let bytes = hex.as_ref().map_or(&code.bytes[..], |text| text.as_bytes());
        match output {
            Some(output) => output.write(bytes)?,
            None if json => {}
            None => files::print(bytes)?,
        }
    }
    if json {
        files::print_serialized(&Document { codec, program: &program, code: &code })?;
    }
    Ok(if failed { Outcome::BadInput } else { Outcome::Success })
}

/// With `line_for_line`, padding is left out, so that each line of output answers one of input.
fn hex_lines(program: &Assembly, code: &Code, line_for_line: bool) -> String {
    let (mut text, mut done) = (String::with_capacity(3 * code.bytes.len()), 0);
    let mut statements = Vec::from_iter(&program.statements);
    if !line_for_line {
        statements.sort_by_key(|statement| code.offset(statement));
    }
    let push = |text: &mut String, line: &[u8]| {
        push_hex(text, line);
        text.push('\n');
    };
    for statement in statements {
        let (offset, width) = match (&statement.item, code.offset(statement)) {
            (Item::Error(_), _) => {
                text.push_str("error\n");
                continue;
            }
            (Item::Padding, Some(offset)) if !line_for_line => (offset, 4),
            (Item::Instruction | Item::Data, Some(offset)) => (offset, statement.size),
            _ => continue,
        };
        // There may be padding between two sections.
        let gap = code.bytes.get(done..offset).filter(|_| !line_for_line).unwrap_or_default();
        gap.chunks(4)
            .chain(code.bytes[offset..][..statement.size].chunks(width))
            .for_each(|line| push(&mut text, line));
        done = offset + statement.size;
    }
    text
}

/// A JSON array whose items are made one at a time.
struct Array<I>(I);

impl<I: Fn() -> J, J: Iterator<Item: Serialize>> Serialize for Array<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

struct Document<'a> {
    codec: &'a Codec<'a>,
    program: &'a Assembly,
    code: &'a Code,
}

impl Serialize for Document<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Document { codec, program, code } = *self;
        let hex = |bytes: &[u8]| {
            let mut text = String::new();
            push_hex(&mut text, bytes);
            text
        };
        let instructions = || {
            program.statements.iter().filter(|at| at.item == Item::Instruction).filter_map(|at| {
                let offset = code.offset(at)?;
                let (bytes, text) =
                    (hex(&code.bytes[offset..][..at.size]), codec.print(&codec.decode(&code.bytes, offset).ok()?));
                Some(json!({"line": at.line, "offset": offset, "hex": bytes, "text": text}))
            })
        };
        let errors = || program.errors().map(|(at, error)| json!({"line": at.line, "message": error.to_string()}));
        let labels =
            || code.labels(program).into_iter().map(|(label, offset)| json!({"name": label.name, "offset": offset}));
        // The offset of a relocation is given as that of its instruction.
        let mut starts =
            Vec::from_iter(program.statements.iter().filter(|at| at.size > 0).filter_map(|at| code.offset(at)));
        starts.sort_unstable();
        let relocations = || {
            code.unresolved.iter().map(|relocation| {
                let (symbol, kind) = (&program.image.symbols[relocation.symbol].name, relocation.fixup.suffix());
                let offset = starts[..starts.partition_point(|&start| start as u64 <= relocation.offset)].last();
                json!({"offset": offset, "symbol": symbol, "kind": kind, "addend": relocation.addend})
            })
        };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("hex", &hex(&code.bytes))?;
        map.serialize_entry("instructions", &Array(instructions))?;
        map.serialize_entry("labels", &Array(labels))?;
        map.serialize_entry("relocations", &Array(relocations))?;
        map.serialize_entry("errors", &Array(errors))?;
        map.end()
    }
}
