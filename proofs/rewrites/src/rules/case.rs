//! Lines in upper case, as the manuals write them. In a rule, capitals also name constants, so the two are told apart
//! here and everything later sees lower case.

use waveproof_semantics::ir::Reg;
use waveproof_semantics::{Arch, Target};

use super::constants::is_implicit;
use super::line::split_labels;
use super::parse::{DIRECTIVES, keyword};
use super::placeholders::declared;
use super::term::words;

/// The directives that name no register and no constant.
const PLAIN: [&str; 7] = ["only", "mode", "nan", "zero", "lanes", "races", "permit"];
const OTHERS: [&str; 8] = ["only", "version", "list", "rule", "tag", "each", "any", "alias"];
/// The functions whose names are not all in lower case.
const FUNCTIONS: [&str; 6] = ["isNAN", "isSignalNAN", "isQuietNAN", "isINF", "isZero", "isDENORM"];

/// The line with its keywords in lower case.
pub(super) fn keywords(line: &str) -> String {
    let (word, rest) = keyword(line);
    let (word, mut rest) = (word.to_ascii_lowercase(), rest.to_owned());
    match word.as_str() {
        "spell" | "expect" => rest.make_ascii_lowercase(),
        "rule" => rest = rest.replacen(" FOR ", " for ", 1),
        "each" if !rest.contains(" in ") => rest = rest.replacen(" IN ", " in ", 1),
        word if OTHERS.contains(&word) || DIRECTIVES.contains(&word) || declared(word).is_some() => {}
        _ => return line.to_owned(),
    }
    format!("{word} {rest}").trim_end().to_owned()
}

/// Whether a word, with what follows it, is a register on some target. `S[4:0]` is a slice, since it runs downwards.
fn is_register(word: &str, rest: &str) -> bool {
    let run = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')).map(|(range, _)| format!("{word}[{range}]"));
    let named = |name: &str| Arch::ALL.iter().find_map(|&arch| Reg::named(name, Target::from(arch)));
    named(word).is_some() || run.and_then(|run| named(&run)).is_some_and(|registers| registers.len() > 1)
}

/// The line with its mnemonic, registers, modifiers, suffixes and functions in lower case. The rule's `own` names,
/// the labels that it leaves by, and values such as `WORD_1`, stay as they are.
pub(super) fn names(line: &str, is_instruction: bool, own: &[&str]) -> String {
    if !is_instruction && PLAIN.contains(&keyword(line).0) {
        return line.to_ascii_lowercase();
    }
    let start = if is_instruction { split_labels(line).0.len() } else { 0 };
    let has_label = is_instruction && keyword(&line[start..]).0.to_ascii_lowercase().contains("branch");
    let (mut result, mut depth, mut counted) = (line.to_owned(), 0, 0);
    for range in words(line).into_iter().filter(|range| range.start >= start) {
        let (before, word, rest) = (&line[..range.start], &line[range.clone()], &line[range.end..]);
        if !word.starts_with(|c: char| c.is_ascii_uppercase()) || word.contains(|c: char| c.is_ascii_lowercase()) {
            continue;
        }
        let is_suffix =
            before.strip_suffix('.').is_some_and(|it| it.ends_with(|c: char| c.is_alphanumeric() || ")]}".contains(c)));
        let gap = &line[std::mem::replace(&mut counted, range.start)..range.start];
        depth += gap.matches(['(', '[']).count() as isize - gap.matches([')', ']']).count() as isize;
        let is_value =
            depth > 0 || range.start > start && before.trim_end().ends_with(':') && !before.trim_end().ends_with("::");
        let is_lowered = match word {
            _ if is_instruction && range.start == start => true,
            _ if has_label => false,
            _ if is_suffix => true,
            _ if own.contains(&word) => false,
            _ if is_register(word, rest) => true,
            _ if is_implicit(word) => false,
            "LANE" => true,
            _ => rest.starts_with('(') || is_instruction && !is_value,
        };
        if is_lowered {
            let function = FUNCTIONS.into_iter().find(|name| name.eq_ignore_ascii_case(word));
            result.replace_range(range, function.unwrap_or(&word.to_ascii_lowercase()));
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_and_modifiers_are_lowered_and_constants_are_not() {
        for (line, lowered) in [
            ("V_ADD_F32 V2, %A.L, CTZ(C) + K2 CLAMP NEG:N", "v_add_f32 v2, %A.l, ctz(C) + K2 clamp neg:N"),
            ("AGAIN: S_MOV_B64 S[2:3], S[4:0] + S1 + MASK", "AGAIN: s_mov_b64 s[2:3], S[4:0] + S1 + MASK"),
            ("V_MOV_B32 V0, M0 DST_SEL:WORD_1", "v_mov_b32 v0, m0 dst_sel:WORD_1"),
            ("S_GETREG_B32 VCC_LO, HWREG(HW_REG_MODE)", "s_getreg_b32 vcc_lo, hwreg(HW_REG_MODE)"),
            ("S_CBRANCH_SCC1 DONE", "s_cbranch_scc1 DONE"),
        ] {
            assert_eq!(names(line, true, &["S1", "MASK"]), lowered);
        }
        assert_eq!(
            names("assume !ISNAN(V1.F32) && 32'F(C.F16) < INF.F32", false, &[]),
            "assume !isNAN(v1.f32) && 32'F(C.f16) < INF.f32"
        );
    }
}
