//! Mends the white space that LLVM's YAML reader lets pass and a strict one does not.
//!
//! That is a tab after a colon, a comment that touches a quote or a bracket, and a line inside `{ }` or `[ ]` that is
//! indented too little. Nothing else changes, and each line keeps its number.

/// The most spaces that a line gains, so that the text cannot grow with the square of its length.
const MAX_INDENT: usize = 64;

/// The text with such white space as strict YAML asks for.
pub(super) fn mended(text: &str) -> String {
    let mut mender = Mender::default();
    text.split_inclusive('\n').for_each(|line| mender.line(line));
    mender.text
}

#[derive(Default)]
struct Mender {
    text: String,
    /// After a `|`, the least indentation of the lines that belong to it.
    block: Option<usize>,
    /// The column of each bracket that is open.
    brackets: Vec<usize>,
    /// The quote that is open.
    quote: Option<char>,
}

/// Whether a line starts or ends a document.
pub(super) fn is_marker(line: &str) -> bool {
    let rest = line.strip_prefix("---").or(line.strip_prefix("..."));
    rest.is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
}

impl Mender {
    fn line(&mut self, line: &str) {
        let indent = line.len() - line.trim_start_matches(' ').len();
        if is_marker(line) {
            (self.brackets, self.quote) = (Vec::new(), None);
        } else if self.block.is_some_and(|least| indent >= least || line.trim().is_empty()) {
            return self.text.push_str(line);
        }
        self.block = None;
        if let Some(column) = self.brackets.first() {
            self.text += &" ".repeat(MAX_INDENT.min(column + 1));
        }
        // Quotes, brackets and `|` are ordinary characters in the middle of a word.
        let (mut starts_value, mut has_closed, mut previous) = (true, false, ' ');
        let mut characters = line.char_indices();
        while let Some((column, c)) = characters.next() {
            if let Some(quote) = self.quote {
                self.text.push(c);
                if c == '\\' && quote == '"' {
                    self.text.extend(characters.next().map(|(_, escaped)| escaped));
                } else if c == quote {
                    // Two single quotes in a row stand for one, so the second opens the string again.
                    (self.quote, starts_value, has_closed, previous) = (None, true, true, c);
                }
                continue;
            }
            if c == '#' && (has_closed || previous.is_whitespace()) {
                self.text.extend(has_closed.then_some(' '));
                return self.text.push_str(&line[column..]);
            }
            has_closed = matches!(c, '}' | ']') && self.brackets.pop().is_some();
            match c {
                '\'' | '"' if starts_value => self.quote = Some(c),
                '{' | '[' if starts_value => self.brackets.push(column),
                '|' if starts_value => self.block = Some(if is_marker(line) { 0 } else { indent + 1 }),
                _ => {}
            }
            self.text.push(if c == '\t' && previous == ':' { ' ' } else { c });
            starts_value = match c {
                ':' => true,
                '{' | '[' | ',' => !self.brackets.is_empty(),
                _ => starts_value && (c == '-' || c.is_whitespace()),
            };
            previous = c;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_strings_and_words_stay_as_they_are() {
        for text in [
            "--- |\n  define void @f() #0 {\n  a:\tret void\n  }\n...\n",
            "body: |\n  bb.0:\tBUNDLE {\n\n  }#\n# A [\nname: f\n",
            "name: 'it''s:\t{'\nother: \"\\\"#[\"\nlast: a[b'c#d\nnext: 1\n",
        ] {
            assert_eq!(mended(text), text);
        }
    }
}
