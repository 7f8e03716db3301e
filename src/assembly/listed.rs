//! Machine code as text, from a code object, raw bytes or lines of hex digits.

use serde_json::{Value, json};
use waveproof_encoding::{AsmError, Listing, Problem, Span, codec, parse_hex};
use waveproof_program::{Image, bundle, is_elf};

use crate::{Arch, Error, Target, WaveSize};

/// All that `waveproof disasm` makes of an input.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Listed {
    /// Assembly that means the same as the input.
    pub text: String,
    /// The offset of each dword that is no instruction, and why.
    pub undecoded: Vec<(usize, String)>,
    /// For hex digits: each line that is wrong, with its number and its text.
    wrong_lines: Vec<(usize, String, AsmError)>,
}

impl From<Listing> for Listed {
    fn from(Listing { text, undecoded, .. }: Listing) -> Self {
        let undecoded = undecoded.into_iter().map(|(offset, error)| (offset, error.to_string())).collect();
        Listed { text, undecoded, wrong_lines: Vec::new() }
    }
}

impl Listed {
    /// Whether the bytes start as a code object or an offload bundle does.
    pub fn is_object(bytes: &[u8]) -> bool {
        is_elf(bytes) || bundle::is_bundle(bytes)
    }

    /// A code object with its symbols, data and metadata. It names its own architecture, which must be `arch` if that
    /// is given. The wave size is `wave`, or else that of its first kernel.
    ///
    /// Of bundles it gives each code object in turn that is for `arch`, or else for any supported chip.
    pub fn of_object(bytes: &[u8], arch: Option<Arch>, wave: Option<WaveSize>) -> Result<Listed, Error> {
        if !bundle::is_bundle(bytes) {
            return Listed::of_elf(bytes, arch, wave);
        }
        let (members, mut all) = (bundle::members(bytes).map_err(Error::new)?, Listed::default());
        let is_wanted = |chip: &str| chip.parse().is_ok_and(|own: Arch| arch.is_none_or(|wanted| wanted == own));
        for member in members.iter().filter(|member| is_wanted(&member.chip)) {
            let Listed { text, undecoded, .. } = Listed::of_elf(&member.bytes, arch, wave)?;
            all.text += &format!("// bundle {}, for {}\n{text}", member.bundle, member.chip.escape_debug());
            all.undecoded.extend(undecoded);
        }
        if all.text.is_empty() {
            let found = Vec::from_iter(members.iter().map(|member| member.chip.as_str())).join(", ");
            let wanted = arch.map_or("a supported chip", Arch::name);
            return Err(Error::new(format!("it has no code for {wanted}; it has code for: {found}")));
        }
        Ok(all)
    }

    fn of_elf(bytes: &[u8], arch: Option<Arch>, wave: Option<WaveSize>) -> Result<Listed, Error> {
        let object = Image::read(bytes).map_err(Error::new)?;
        if let Some(arch) = arch.filter(|&arch| arch != object.arch) {
            return Err(Error::new(format!("it is for {}, not {arch}; leave --arch out", object.arch)));
        }
        let target = Target::with_wave(object.arch, wave.or(object.wave().size())).map_err(Error::new)?;
        Ok(object.print(codec(target)).into())
    }

    /// Raw machine code.
    pub fn of_code(target: impl Into<Target>, bytes: &[u8]) -> Listed {
        codec(target).disassemble(bytes).into()
    }

    /// Lines of hex digits in memory order. A bad one gives the line `error`. With `line_for_line`, a line must hold
    /// exactly one instruction; otherwise it may hold several.
    pub fn of_hex(target: impl Into<Target>, text: &str, line_for_line: bool) -> Listed {
        let codec = codec(target);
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
                errors.push((index + 1, line.to_owned(), error));
            }
        }
        Listed { text: output, undecoded: Vec::new(), wrong_lines: errors }
    }

    /// How many lines of hex digits are wrong.
    pub fn count_errors(&self) -> usize {
        self.wrong_lines.len()
    }

    /// Each of those with its place in this file, and its line underlined.
    pub fn errors(&self, file: &str) -> impl Iterator<Item = String> {
        self.wrong_lines.iter().map(move |(number, line, error)| error.render_at(file, *number, line))
    }

    /// The command's JSON.
    pub fn json(&self) -> Value {
        let offsets = self.undecoded.iter().map(|(offset, message)| json!({"offset": offset, "message": message}));
        let lines = self.wrong_lines.iter().map(|(line, _, error)| json!({"line": line, "message": error.to_string()}));
        let errors = Value::from_iter(offsets.chain(lines));
        json!({"lines": Value::from_iter(self.text.lines().map(str::trim_start)), "errors": errors})
    }
}
