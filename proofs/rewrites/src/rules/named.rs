//! Finds the real registers that a line names, so that no placeholder is given one of them.

use waveproof_encoding::{Problem, codec};
use waveproof_semantics::Target;
use waveproof_semantics::ir::Reg;
use waveproof_semantics::isa::{Location, Place};

use super::constants::is_implicit;
use super::term::words;

/// The registers in a line, as a directive or as the assembler would read them. Too many do no harm.
pub(super) fn registers(line: &str, target: Target) -> Result<Vec<Reg>, String> {
    let (codec, mut all) = (codec(target), Vec::new());
    for range in words(line) {
        let (word, rest) = (&line[range.clone()], &line[range.end..]);
        let close = rest.trim_start().starts_with('[').then(|| rest.find(']')).flatten();
        let with_index = close.map(|close| &line[range.start..=range.end + close]);
        let plain = with_index.and_then(|name| Reg::named(name, target)).or_else(|| Reg::named(word, target));
        all.extend(plain.into_iter().flatten());
        // The assembler has more spellings, such as `acc1`, `v [1]` and `v[2 * 4]`.
        let read = |name: &str| codec.parse_register(&name.to_ascii_lowercase());
        let name = with_index.filter(|_| read(&format!("{word}[0]")).is_ok());
        match (read(name.unwrap_or(word)), name) {
            (Ok(location), _) => all.extend(run(location)),
            (Err(error), Some(name)) if error.problem != Problem::NoSuchRegister && !is_implicit(word) => {
                return Err(format!("placeholders cannot be kept apart from `{name}`; write its index as a number"));
            }
            _ => {}
        }
    }
    Ok(all)
}

fn run(location: Location) -> impl Iterator<Item = Reg> {
    (0..location.dwords).filter_map(move |dword| match location.place {
        Place::Scalar(code) => Some(Reg::Sgpr(code.saturating_add(dword))),
        Place::Vector(index) => Some(Reg::Vgpr(u16::from(index) + u16::from(dword))),
        Place::Acc(index) => Some(Reg::Vgpr(Reg::FIRST_ACC + u16::from(index) + u16::from(dword))),
        _ => None,
    })
}
