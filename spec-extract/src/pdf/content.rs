//! Runs a page's content stream, keeping the text and the filled rectangles.

use std::io::Read;
use std::rc::Rc;

use flate2::read::ZlibDecoder;
use lopdf::content::Content;
use lopdf::{Document, Object, ObjectId, Stream};

use super::STREAM_LIMIT;
use super::fonts::{Face, Font, Fonts};

/// The height of US Letter, for a page that inherits its size.
const USUAL_HEIGHT: f32 = 792.0;

/// What is drawn on a page, in points from its lower left corner.
#[derive(Default)]
pub(super) struct Page {
    pub(super) height: f32,
    pub(super) runs: Vec<Run>,
    /// The backgrounds of table cells.
    pub(super) boxes: Vec<Rectangle>,
}

/// Text in one font on one baseline.
pub(super) struct Run {
    pub(super) text: String,
    pub(super) face: Face,
    pub(super) size: f32,
    pub(super) left: f32,
    pub(super) right: f32,
    pub(super) baseline: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Rectangle {
    pub(super) left: f32,
    pub(super) right: f32,
    pub(super) bottom: f32,
    pub(super) top: f32,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum PageError {
    #[error(transparent)]
    Pdf(#[from] lopdf::Error),
    #[error("text is set in a font that the page does not have")]
    NoFont,
    #[error("its content cannot be inflated: {0}")]
    Corrupt(#[from] std::io::Error),
}

/// An affine map, in PDF's order of coefficients.
#[derive(Clone, Copy)]
struct Matrix([f32; 6]);

impl Default for Matrix {
    fn default() -> Self {
        Matrix::shift(0.0, 0.0)
    }
}

impl Matrix {
    fn shift(x: f32, y: f32) -> Matrix {
        Matrix([1.0, 0.0, 0.0, 1.0, x, y])
    }

    fn apply(self, x: f32, y: f32) -> (f32, f32) {
        let [a, b, c, d, e, f] = self.0;
        (a * x + c * y + e, b * x + d * y + f)
    }

    fn then(self, outer: Matrix) -> Matrix {
        let ([a, b, c, d, e, f], [p, q, r, s, ..]) = (self.0, outer.0);
        let (x, y) = outer.apply(e, f);
        Matrix([a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, x, y])
    }
}

/// The part of the graphics state that places text.
#[derive(Clone, Default)]
struct State<'a> {
    transform: Matrix,
    font: Option<Rc<Font<'a>>>,
    size: f32,
    leading: f32,
    character_spacing: f32,
    word_spacing: f32,
}

#[derive(Default)]
struct Painter<'a> {
    page: Page,
    state: State<'a>,
    saved: Vec<State<'a>>,
    line: Matrix,
    cursor: Matrix,
    path: Vec<Rectangle>,
}

/// Reads one page. Embedded forms, which hold figures and page decorations, are left out.
pub(super) fn page<'a>(pdf: &'a Document, id: ObjectId, fonts: &mut Fonts<'a>) -> Result<Page, PageError> {
    let named_fonts = pdf.get_page_fonts(id)?;
    let mut painter = Painter::default();
    let media_box = pdf.get_dictionary(id)?.get_deref(b"MediaBox", pdf).and_then(Object::as_array);
    painter.page.height = media_box.ok().and_then(|corners| corners.get(3)?.as_float().ok()).unwrap_or(USUAL_HEIGHT);

    let mut stream = Vec::new();
    for part in pdf.get_page_contents(id) {
        let room = STREAM_LIMIT.saturating_sub(stream.len());
        stream.extend(plain_content(pdf.get_object(part)?.as_stream()?, room)?);
        stream.push(b'\n');
    }
    for operation in Content::decode_strict(&stream)?.operations {
        match (operation.operator.as_str(), operation.operands.as_slice()) {
            ("Tf", [name, size]) => {
                painter.state.font = Some(fonts.get(named_fonts.get(name.as_name()?).ok_or(PageError::NoFont)?)?);
                painter.state.size = size.as_float()?;
            }
            ("Tj", parts) => painter.show(parts)?,
            ("TJ", [parts]) => painter.show(parts.as_array()?)?,
            ("'" | "\"", [.., string]) => {
                painter.draw("T*", &[]);
                painter.show(std::slice::from_ref(string))?;
            }
            (operator, operands) => {
                let numbers: Vec<f32> = operands.iter().filter_map(|operand| operand.as_float().ok()).collect();
                painter.draw(operator, &numbers);
            }
        }
    }
    Ok(painter.page)
}

/// A stream's bytes. lopdf hands back what it could inflate of a corrupt stream, which would pass for a shorter page.
fn plain_content(stream: &Stream, limit: usize) -> Result<Vec<u8>, PageError> {
    let content = stream.get_plain_content_with_limit(limit)?;
    if stream.filters().is_ok_and(|filters| filters.first().is_some_and(|filter| filter == b"FlateDecode")) {
        std::io::copy(&mut ZlibDecoder::new(stream.content.as_slice()).take(limit as u64), &mut std::io::sink())?;
    }
    Ok(content)
}

impl Painter<'_> {
    /// Runs an operator that takes only numbers.
    fn draw(&mut self, operator: &str, numbers: &[f32]) {
        match (operator, numbers) {
            ("q", _) => self.saved.push(self.state.clone()),
            ("Q", _) => self.state = self.saved.pop().unwrap_or_default(),
            ("cm", &[a, b, c, d, e, f]) => self.state.transform = Matrix([a, b, c, d, e, f]).then(self.state.transform),
            ("BT", _) => self.start_line(Matrix::default()),
            ("Tm", &[a, b, c, d, e, f]) => self.start_line(Matrix([a, b, c, d, e, f])),
            ("Td", &[x, y]) => self.start_line(Matrix::shift(x, y).then(self.line)),
            ("TD", &[x, y]) => {
                self.state.leading = -y;
                self.start_line(Matrix::shift(x, y).then(self.line));
            }
            ("T*", _) => self.start_line(Matrix::shift(0.0, -self.state.leading).then(self.line)),
            ("TL", &[leading]) => self.state.leading = leading,
            ("Tc", &[spacing]) => self.state.character_spacing = spacing,
            ("Tw", &[spacing]) => self.state.word_spacing = spacing,
            ("re", &[x, y, width, height]) => {
                let (x0, y0) = self.state.transform.apply(x, y);
                let (x1, y1) = self.state.transform.apply(x + width, y + height);
                self.path.push(Rectangle { left: x0.min(x1), right: x0.max(x1), bottom: y0.min(y1), top: y0.max(y1) });
            }
            ("f" | "F" | "f*" | "B" | "B*" | "b" | "b*", _) => self.page.boxes.append(&mut self.path),
            ("S" | "s" | "n", _) => self.path.clear(),
            _ => {}
        }
    }

    fn start_line(&mut self, line: Matrix) {
        (self.line, self.cursor) = (line, line);
    }

    /// Shows strings, with kerning in thousandths of an em between them.
    fn show(&mut self, parts: &[Object]) -> Result<(), PageError> {
        let State { font, size, transform, character_spacing, word_spacing, .. } = &self.state;
        let font = font.as_ref().ok_or(PageError::NoFont)?;
        let (mut text, mut advance) = (String::new(), 0.0);
        for part in parts {
            if let Object::String(string, _) = part {
                text.push_str(&font.text(string)?);
                let spacing = |&code: &u8| character_spacing + if code == b' ' { *word_spacing } else { 0.0 };
                advance += font.width(string) * size + string.iter().map(spacing).sum::<f32>();
            } else {
                advance -= part.as_float()? / 1000.0 * size;
            }
        }
        let placed = self.cursor.then(*transform);
        let ((left, baseline), (right, _)) = (placed.apply(0.0, 0.0), placed.apply(advance, 0.0));
        // Code is indented with no-break spaces, and icons are characters for private use.
        let text = text.replace('\u{a0}', " ").replace(|c| ('\u{e000}'..='\u{f8ff}').contains(&c), "");
        let size = size * placed.0[3].abs();
        self.page.runs.push(Run { text, face: font.face, size, left, right, baseline });
        self.cursor = Matrix::shift(advance, 0.0).then(self.cursor);
        Ok(())
    }
}
