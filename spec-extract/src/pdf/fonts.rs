//! A PDF's fonts: what each is used for, and the text and the width of a string in it.

use std::collections::HashMap;
use std::rc::Rc;

use lopdf::{Dictionary, Document, Encoding, Object};

use super::STREAM_LIMIT;

/// The width of a character that the font does not list, in ems.
const USUAL_WIDTH: f32 = 0.6;

/// What a font says about the text that is set in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Face {
    Code,
    Bold,
    Plain,
}

pub(super) struct Font<'a> {
    pub(super) face: Face,
    encoding: Encoding<'a>,
    first_code: usize,
    widths: Vec<f32>,
}

impl<'a> Font<'a> {
    fn load(pdf: &'a Document, font: &'a Dictionary) -> lopdf::Result<Self> {
        // The name of a subset has a prefix: `c52825+RobotoMono-Regular`.
        let name = font.get_deref(b"BaseFont", pdf).and_then(Object::as_name).unwrap_or_default();
        let name = String::from_utf8_lossy(name).to_lowercase();
        let face = if ["mono", "courier", "mplus1mn"].iter().any(|family| name.contains(family)) {
            Face::Code
        } else if name.contains("bold") {
            Face::Bold
        } else {
            Face::Plain
        };
        let first_code = font.get_deref(b"FirstChar", pdf).and_then(Object::as_i64).unwrap_or(0);
        let widths = font.get_deref(b"Widths", pdf).and_then(Object::as_array).map_or(&[][..], Vec::as_slice);
        Ok(Font {
            face,
            encoding: font.get_font_encoding_with_limit(pdf, STREAM_LIMIT)?,
            first_code: usize::try_from(first_code).unwrap_or(0),
            widths: widths.iter().map(|width| width.as_float().map_or(USUAL_WIDTH, |width| width / 1000.0)).collect(),
        })
    }

    pub(super) fn text(&self, string: &[u8]) -> lopdf::Result<String> {
        self.encoding.bytes_to_string(string)
    }

    /// The string's width in ems.
    pub(super) fn width(&self, string: &[u8]) -> f32 {
        let width = |code: u8| self.widths.get(usize::from(code).checked_sub(self.first_code)?).copied();
        string.iter().map(|&code| width(code).unwrap_or(USUAL_WIDTH)).sum()
    }
}

/// The fonts met so far. Every page names its fonts anew, and parsing their character maps each time would be slow.
pub(super) struct Fonts<'a> {
    pdf: &'a Document,
    loaded: HashMap<*const Dictionary, Rc<Font<'a>>>,
}

impl<'a> Fonts<'a> {
    pub(super) fn new(pdf: &'a Document) -> Self {
        Fonts { pdf, loaded: HashMap::new() }
    }

    pub(super) fn get(&mut self, dictionary: &'a Dictionary) -> lopdf::Result<Rc<Font<'a>>> {
        let key = std::ptr::from_ref(dictionary);
        if let Some(font) = self.loaded.get(&key) {
            return Ok(font.clone());
        }
        let font = Rc::new(Font::load(self.pdf, dictionary)?);
        self.loaded.insert(key, font.clone());
        Ok(font)
    }
}
