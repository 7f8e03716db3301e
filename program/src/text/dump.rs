//! Finds the shaders in what RADV prints with `RADV_DEBUG=shaders` or `RADV_DEBUG=asm`.
//!
//! ```text
//!  NIR, ACO's IR, ...       other forms of the same shader, which are passed over
//!  Compute Shader           its stage
//!  disasm:
//!  BB0: ...                 its listing, up to an empty line
//!
//!  /* constant data */      and its constants, if it has any
//! ```

const START: &str = "disasm:";
const CONSTANTS: &str = "/* constant data */";

/// One shader of a dump.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DumpedShader {
    /// RADV's name for its stage, such as `Pixel Shader`.
    pub stage: String,
    /// Its listing, after as many empty lines as keep each line at its number.
    pub text: String,
}

/// A line of a dump that has code or constants, and belongs to no listing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this looks like part of a listing, but an empty line or other text parts it from `{START}`")]
pub struct StrayLine {
    /// Its number, from 1.
    pub line: usize,
}

/// Whether a text is a dump, and not just a listing.
pub fn is_dump(text: &str) -> bool {
    text.lines().any(|line| line.trim_end() == START)
}

/// Whether a line is an instruction with its bytes, or a row of constants.
fn is_listed(line: &str) -> bool {
    let are_dwords = |text: &str| {
        let is_dword = |word: &str| word.len() == 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        !text.trim().is_empty() && text.split_ascii_whitespace().all(is_dword)
    };
    let row = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    row.or(line.rsplit_once(';')).is_some_and(|(_, rest)| are_dwords(rest))
}

/// The shaders of a dump, in order.
pub fn shaders_of_dump(text: &str) -> Result<Vec<DumpedShader>, StrayLine> {
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    let (mut shaders, mut index) = (Vec::new(), 0);
    while let Some(&line) = lines.get(index) {
        index += 1;
        if is_listed(line) {
            return Err(StrayLine { line: index });
        } else if line == START {
            let goes_on = |at: &usize| !lines[*at].is_empty() || lines.get(at + 1) == Some(&CONSTANTS);
            let end = index + (index..lines.len()).take_while(goes_on).count();
            let stage = index.checked_sub(2).map_or("", |above| lines[above]).trim_end_matches(':').to_owned();
            shaders.push(DumpedShader { stage, text: "\n".repeat(index) + &lines[index..end].join("\n") });
            index = end;
        }
    }
    Ok(shaders)
}
