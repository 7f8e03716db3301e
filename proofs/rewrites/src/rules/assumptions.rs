//! A rule with more assumptions, or with fewer.

use super::line::split_outside;
use super::parse::keyword;
use super::{Line, Rule};

/// The conditions that `&&` joins at the top of an expression.
fn conjuncts(text: &str) -> Vec<&str> {
    // A doubled sign leaves an empty piece between its two halves.
    let has_doubled = |sign: char| split_outside(text, |c| c == sign).contains(&"");
    if has_doubled('|') || split_outside(text, |c| c == '?').len() > 1 {
        return vec![text];
    }
    let (mut all, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in text.char_indices() {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        if depth == 0 && at >= start && text[at..].starts_with("&&") {
            all.push(text[start..at].trim());
            start = at + 2;
        }
    }
    all.push(text[start..].trim());
    all
}

impl Rule {
    /// What its `assume` lines say, split at `&&`.
    pub fn assumptions(&self) -> Vec<&str> {
        let lines = self.directives.iter().map(|line| keyword(&line.text)).filter(|(word, _)| *word == "assume");
        // A family's value could bring in an operator that binds less tightly.
        let mut values = self.families.iter().flat_map(|family| family.rows.iter().flatten());
        let is_loose = values.any(|value| value.contains(['|', '?']));
        lines.flat_map(|(_, text)| if is_loose && text.contains('$') { vec![text] } else { conjuncts(text) }).collect()
    }

    /// The same rule with these assumptions in the place of its own.
    #[must_use]
    pub fn assuming<'a>(&self, conditions: impl IntoIterator<Item = &'a str>) -> Rule {
        let mut rule = self.clone();
        rule.directives.retain(|line| keyword(&line.text).0 != "assume");
        let line = |condition| Line { number: self.line, text: format!("assume {condition}") };
        rule.directives.extend(conditions.into_iter().map(line));
        rule
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_conjunction_is_split() {
        assert_eq!(conjuncts("(C & 1) == 0 && (K && L) && N < 4"), ["(C & 1) == 0", "(K && L)", "N < 4"]);
        assert_eq!(conjuncts("(C || K) && (C | K) != 3"), ["(C || K)", "(C | K) != 3"]);
        for whole in ["C && K || L", "C ? K && L : M && N", "C & K"] {
            assert_eq!(conjuncts(whole), [whole]);
        }
    }
}
