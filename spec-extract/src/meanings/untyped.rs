//! Gives types to the pseudocode of the older manuals, so that it reads as the later ones' does.
//!
//! There it stands amid prose in one cell of a table, with no line ends, and writes `S0.u` or just `S0` where the later
//! manuals have `S0.u32`. The types come from the operands. What is not plain is left alone, and is borrowed instead.

use regex::Captures;
use waveproof_semantics::isa::{Field, Format, Opcode, ValueType};

use crate::document::pattern;

/// The statements in an entry's text, in the typed language.
pub(super) fn with_types(text: &str, opcode: &Opcode) -> Option<String> {
    // A memory instruction's block says nothing of its address.
    let is_alu = opcode.format.is_scalar_alu() || opcode.format.is_vector_alu();
    let code = statements(text).filter(|_| is_alu)?;
    // The dialect's sums and products never wrap, which shows once one is compared or shifted down.
    if pattern!(r"[+*][^;]*>").is_match(code) {
        return None;
    }
    let operand = pattern!(r"\b(D|S[012]?|K)\b(?:\.([uifd])([0-9]*)(?:_lo)?\b)?(\[(?:31:16|15:0)\])?");
    let mut unknown = false;
    let typed = operand.replace_all(code, |found: &Captures<'_>| {
        typed_operand(found, opcode).unwrap_or_else(|| {
            unknown = true;
            String::new()
        })
    });
    let mut typed = typed.replace("threadId", "laneId").replace("isNan", "isNAN");
    if opcode.format.is_vector_alu() {
        typed = pattern!(r"\bVCC\b(?:\[laneId\])?").replace_all(&typed, "VCC[laneId]").into_owned();
    }
    // A comparison of CDNA assigns its outcome to two masks at once.
    let typed = pattern!(r"^(\S+) = (\S+\[laneId\]) = (.*)").replace(&typed, "$2 = $3; $1 = $3");
    (!unknown).then(|| typed.into_owned())
}

/// From the first statement up to the full stop that ends the last.
fn statements(text: &str) -> Option<&str> {
    let start =
        pattern!(r"(?:^|\. )((?:D|SCC|VCC|EXEC|PC|tmp)\S* [-+]?= |if ?\(|for )").captures(text)?.get(1)?.start();
    let end = pattern!(r"\.(?: |$)|//|$").find_at(text, start)?;
    // A comment has lost its end, and a full stop may be a slip for a semicolon. Neither may hide a further statement.
    let rest = text[end.end()..].replace("D = VCC in VOPC encoding", "");
    (!pattern!(r"[^=!<>]=[^=>]").is_match(&rest)).then(|| &text[start..end.start()])
}

fn typed_operand(found: &Captures<'_>, opcode: &Opcode) -> Option<String> {
    let (name, field) = match &found[1] {
        "D" => ("D0", Field::Dst),
        // This format has its one register in the place of a result.
        "S0" if opcode.format == Format::Sopk => ("S0", Field::Dst),
        "S" | "S0" => ("S0", Field::Src0),
        "S1" => ("S1", Field::Src1),
        "S2" => ("S2", Field::Src2),
        _ => ("SIMM32", Field::Literal),
    };
    let ty = opcode.operand(field)?.ty;
    let text = |group| found.get(group).map_or("", |it| it.as_str());
    let (letter, width, half) = (text(2), text(3), text(4));
    let own = ty.element().name();
    Some(match (letter, width) {
        _ if ty == ValueType::Mask => format!("{name}.u64{half}"),
        ("", _) if ty.element() == ty => format!("{name}.{}{half}", own.replace('b', "u")),
        (_, "") if ty.element() != ty && !half.is_empty() => format!("{name}{half}.{letter}16"),
        _ if ty.element() != ty => return None,
        ("d", _) => format!("{name}.f64{half}"),
        (_, "") => format!("{name}.{letter}{}{half}", ty.bits()),
        _ => format!("{name}.{letter}{width}{half}"),
    })
}

#[cfg(test)]
mod tests {
    use waveproof_semantics::Arch;

    use super::*;

    fn typed(name: &str, text: &str) -> Option<String> {
        let isa = waveproof_snapshots::isa(Arch::Cdna3);
        with_types(text, isa.opcode(isa.named(name).next().unwrap()))
    }

    #[test]
    fn types_come_from_the_operands() {
        let knitted = typed("s_and_b64", "Knits two rows. D = S0 ^ ~S1; SCC = (D > 7). See the pattern.");
        assert_eq!(knitted.unwrap(), "D0.u64 = S0.u64 ^ ~S1.u64; SCC = (D0.u64 > 7)");
        assert_eq!(typed("v_pk_add_i16", "D.i[15:0] = S1.i[31:16].").unwrap(), "D0[15:0].i16 = S1[31:16].i16");
    }

    #[test]
    fn what_is_not_plain_is_left_alone() {
        assert_eq!(typed("s_and_b32", "D.u = 1; // purl SCC = 0."), None);
        assert_eq!(typed("s_and_b32", "D.u = (S0.u * S1.u) >> 9."), None);
        assert_eq!(typed("s_and_b32", "D.u = S2.u."), None);
    }
}
