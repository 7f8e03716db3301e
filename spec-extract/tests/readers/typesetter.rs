//! Builds small PDFs in the layout of the manuals.

use Font::{Bold, Prose};
use lopdf::content::{Content, Operation};
use lopdf::{Document, Object, Stream, dictionary};

const LEFT: f32 = 57.6;
const TOP: f32 = 740.0;
const CELL_WIDTH: f32 = 120.0;

#[derive(Clone, Copy)]
pub(crate) enum Font {
    Prose,
    Bold,
    Code,
}

const FONTS: [(&str, &str); 3] = [("P", "1a2b3c+Serif-Regular"), ("B", "4d5e6f+Serif-Bold"), ("C", "7a8b9c+SomeMono")];

#[derive(Default)]
pub(crate) struct Typesetter {
    pages: Vec<Vec<Operation>>,
    y: f32,
}

impl Typesetter {
    /// Starts a page, with a running header and a footer.
    pub(crate) fn page(&mut self) -> &mut Self {
        self.pages.push(Vec::new());
        self.text(Font::Prose, 9.0, LEFT, 765.0, "A running header");
        self.text(Font::Prose, 9.0, LEFT, 25.0, "2.1. A footer");
        self.y = TOP;
        self
    }

    pub(crate) fn heading(&mut self, text: &str) -> &mut Self {
        self.lines(Font::Bold, 15.0, 20.0, text)
    }

    pub(crate) fn prose(&mut self, text: &str) -> &mut Self {
        self.lines(Font::Prose, 10.0, 13.5, text)
    }

    pub(crate) fn code(&mut self, text: &str) -> &mut Self {
        self.lines(Font::Code, 7.5, 11.75, text)
    }

    /// One line that starts in the code font and goes on as prose.
    pub(crate) fn mixed(&mut self, code: &str, prose: &str) -> &mut Self {
        self.y -= 30.0;
        self.text(Font::Code, 7.5, LEFT, self.y, code);
        self.text(Font::Prose, 10.0, LEFT + 100.0, self.y, prose);
        self
    }

    pub(crate) fn row(&mut self, font: Font, cells: &[&str]) -> &mut Self {
        let height = 3.0 + 12.0 * cells.iter().map(|cell| cell.lines().count()).max().unwrap() as f32;
        let top = self.y - 5.0;
        for (column, cell) in cells.iter().enumerate() {
            let left = LEFT + CELL_WIDTH * column as f32;
            self.draw("re", [left, top - height, CELL_WIDTH, height].map(Object::from).to_vec());
            self.draw("f", vec![]);
            for (index, line) in cell.lines().enumerate() {
                self.text(font, 9.0, left + 2.0, top - 10.0 - 12.0 * index as f32, line);
            }
        }
        self.y = top - height;
        self
    }

    fn lines(&mut self, font: Font, size: f32, step: f32, text: &str) -> &mut Self {
        self.y -= 20.0;
        for line in text.lines() {
            self.y -= step;
            if !line.is_empty() {
                self.text(font, size, LEFT, self.y, line);
            }
        }
        self
    }

    fn text(&mut self, font: Font, size: f32, x: f32, y: f32, text: &str) {
        // Indentation starts with a no-break space.
        let mut bytes = text.as_bytes().to_vec();
        if text.starts_with(' ') {
            bytes[0] = 0xa0;
        }
        self.draw("BT", vec![]);
        self.draw("Td", vec![x.into(), y.into()]);
        self.draw("Tf", vec![FONTS[font as usize].0.into(), size.into()]);
        self.draw("Tj", vec![Object::string_literal(bytes)]);
        self.draw("ET", vec![]);
    }

    pub(crate) fn draw(&mut self, operator: &str, operands: Vec<Object>) {
        self.pages.last_mut().unwrap().push(Operation::new(operator, operands));
    }

    pub(crate) fn finish(&self) -> Vec<u8> {
        let mut pdf = Document::with_version("1.4");
        let mut fonts = dictionary! {};
        for (key, name) in FONTS {
            let font = dictionary! { "Type" => "Font", "Subtype" => "Type1", "BaseFont" => name, "Encoding" => "WinAnsiEncoding" };
            fonts.set(key, pdf.add_object(font));
        }
        let tree = pdf.new_object_id();
        let mut kids = Vec::new();
        for operations in &self.pages {
            let content = Content { operations: operations.clone() }.encode().unwrap();
            let page = dictionary! {
                "Type" => "Page",
                "Parent" => tree,
                "MediaBox" => vec![0.into(), 0.into(), 612.into(), 792.into()],
                "Resources" => dictionary! { "Font" => fonts.clone() },
                "Contents" => pdf.add_object(Stream::new(dictionary! {}, content)),
            };
            kids.push(Object::from(pdf.add_object(page)));
        }
        let count = i64::try_from(kids.len()).unwrap();
        pdf.objects.insert(tree, dictionary! { "Type" => "Pages", "Kids" => kids, "Count" => count }.into());
        let catalog = pdf.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
        pdf.trailer.set("Root", catalog);
        pdf.compress();
        let mut bytes = Vec::new();
        pdf.save_to(&mut bytes).unwrap();
        bytes
    }
}

pub(crate) const LONG: &str =
    "cloth = S1.u32 + 1000000001U + 1000000002U + 1000000003U + 1000000004U + 1000000005U + 1000000006U +";
pub(crate) const FULL: &str =
    "cloth += S1.u32 + 1000000001U + 1000000002U + 1000000003U + 1000000004U + 1000000005U + 1000000006U;";

/// A made-up manual whose tables, blocks and paragraphs break across pages. The instructions come before the tables,
/// as in the CDNA manuals.
pub(crate) fn manual() -> Typesetter {
    let fields = ["Field Name", "Bits", "Format or Description"];
    let mut pdf = Typesetter::default();
    pdf.page().heading("\"AMD Instinct MI300\" Instruction Set\nArchitecture").prose("1-May-2031");

    pdf.page().heading("Chapter 1. Instructions").heading("1.1. VOP1\nInstructions");
    pdf.row(Bold, &["V_WEAVE_\nB32", "4"]).prose("Weaves two hand-\nspun strands\ninto one.");
    pdf.code(&format!("for row in 0 : 3 do\n    // Over, then under.\n    skip(row)\nendfor;\n\n{LONG}"));
    pdf.page().code(&format!("1000000007U;\n{FULL}\nD0.u32 = cloth"));
    pdf.prose("Notes").mixed("skip()", "is slow.").prose("Frays at");
    pdf.page().prose("the edges.").prose("Some examples:").code("V_WEAVE_B32(0x1) => 0x3");
    pdf.row(Bold, &["V_REST", "9"]).prose("Rests.").code("v_rest 3 // a while");

    pdf.page().heading("Chapter 2. Microcode Formats").heading("2.1. VOP1").prose("Table 1. VOP1 Fields");
    pdf.row(Bold, &fields).row(Prose, &["SRC0", "[8:0]\n0-9", "The yarn.\nSGPR0 - SGPR9: Spools."]);
    pdf.page().row(Bold, &fields).row(Prose, &["", "10", "WARP"]).row(Prose, &["ENCODING", "[31:29]", "'b101"]);
    pdf.prose("Table 2. VOP1 Opcodes");
    pdf.page()
        .row(Bold, &["Opcode #", "Name", "", "Opcode #", "Name"])
        .row(Prose, &["4", "V_WEAVE_\nB32", "", "9", "V_REST"]);
    pdf
}
