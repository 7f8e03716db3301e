//! Holds the calling conventions against `llc`: where it takes arguments from, what it takes their high bits to be,
//! where it leaves results, and which registers it saves.
//!
//! `cargo test --test llvm sweep_every_convention -- --ignored --nocapture` tries every type, convention and chip.

use std::fmt::Write;

use serde_json::Value;

use crate::{llc, review};

/// One of each kind of architecture, and the other wave size.
const CHIPS: [&str; 11] = [
    "gfx1100",
    "gfx1100 -mattr=+wavefrontsize64",
    "gfx1150",
    "gfx1201",
    "gfx1201 -mattr=+wavefrontsize64",
    "gfx942",
    "gfx950",
    "gfx900",
    "gfx90a",
    "gfx1030",
    "gfx1250",
];
const CONVENTIONS: [&str; 11] = [
    "ccc",
    "amdgpu_gfx",
    "amdgpu_cs",
    "amdgpu_kernel",
    "amdgpu_ps",
    "fastcc",
    "amdgpu_vs",
    "amdgpu_gs",
    "amdgpu_hs",
    "amdgpu_es",
    "amdgpu_ls",
];
const SELECTORS: [&str; 2] = ["", "-global-isel -global-isel-abort=0"];
const ELEMENTS: [(&str, u32); 15] = [
    ("i1", 1),
    ("i4", 4),
    ("i8", 8),
    ("i16", 16),
    ("i24", 24),
    ("i32", 32),
    ("i48", 48),
    ("i64", 64),
    ("i128", 128),
    ("half", 16),
    ("bfloat", 16),
    ("float", 32),
    ("double", 64),
    ("ptr", 64),
    ("ptr addrspace(3)", 32),
];

#[derive(Clone, Copy)]
enum Shape {
    Scalar,
    Vector(u32),
    Array(u32),
}

#[derive(Clone, Copy)]
struct Type {
    element: &'static str,
    width: u32,
    shape: Shape,
}

impl Type {
    fn all() -> Vec<Type> {
        let shapes = [Shape::Scalar, Shape::Vector(1), Shape::Vector(2), Shape::Vector(3), Shape::Array(2)];
        ELEMENTS.into_iter().flat_map(|(element, width)| shapes.map(|shape| Type { element, width, shape })).collect()
    }

    fn name(self) -> String {
        match self.shape {
            Shape::Scalar => self.element.into(),
            Shape::Vector(count) => format!("<{count} x {}>", self.element),
            Shape::Array(count) => format!("[{count} x {}]", self.element),
        }
    }

    fn count(self) -> u32 {
        if let Shape::Vector(count) | Shape::Array(count) = self.shape { count } else { 1 }
    }

    /// Instructions that make `%all` true if `%a`, `%x` and `%y` have values that tell all their scalars apart.
    fn test(self) -> String {
        let (Type { element, width, shape }, name) = (self, self.name());
        let mut text = "%p = icmp eq i32 %x, 50\n%q = icmp eq i32 %y, 60\n%all0 = and i1 %p, %q\n".to_owned();
        for index in 0..self.count() {
            let scalar = match shape {
                Shape::Scalar => format!("bitcast {name} %a to {name}"),
                Shape::Vector(_) => format!("extractelement {name} %a, i32 {index}"),
                Shape::Array(_) => format!("extractvalue {name} %a, {index}"),
            };
            let cast = if element.starts_with("ptr") { "ptrtoint" } else { "bitcast" };
            let value = if width == 1 { (index + 1) % 2 } else { index + 1 };
            let _ = writeln!(
                text,
                "%s{index} = {scalar}\n%b{index} = {cast} {element} %s{index} to i{width}
                %c{index} = icmp eq i{width} %b{index}, {value}\n%all{} = and i1 %all{index}, %c{index}",
                index + 1
            );
        }
        text + &format!("%all = and i1 %all{}, true\n", self.count())
    }

    /// Instructions that return zeros but for one bit of one scalar.
    fn one_bit(self, index: u32, bit: Option<u32>) -> String {
        let (Type { element, width, shape }, name) = (self, self.name());
        let cast = if element.starts_with("ptr") { "inttoptr" } else { "bitcast" };
        let whole = match shape {
            Shape::Scalar => format!("bitcast {name} %s to {name}"),
            Shape::Vector(_) => format!("insertelement {name} zeroinitializer, {element} %s, i32 {index}"),
            Shape::Array(_) => format!("insertvalue {name} zeroinitializer, {element} %s, {index}"),
        };
        format!("%s = {cast} i{width} {} to {element}\n%r = {whole}\nret {name} %r", bit.map_or(0, |bit| 1u128 << bit))
    }
}

struct Setting {
    chip: &'static str,
    convention: &'static str,
    selector: &'static str,
}

/// A function's signature, the body that is its meaning, and two bodies to compile.
type Case = (String, [String; 3]);

impl Setting {
    fn is_kernel(&self) -> bool {
        self.convention == "amdgpu_kernel"
    }

    fn has_caller(&self) -> bool {
        !self.convention.starts_with("amdgpu") || self.convention == "amdgpu_gfx"
    }

    fn compile(&self, flags: &str, ir: &str) -> String {
        let system = if self.is_kernel() || self.convention == "fastcc" { "amdhsa" } else { "amdpal" };
        let text = llc(&format!("-mtriple=amdgcn-amd-{system} -mcpu={} {} {flags}", self.chip, self.selector), ir);
        // These tests pair the code of different functions, which PAL's settings would tell apart by themselves.
        text.split("\t.amdgpu_pal_metadata").next().unwrap().to_owned()
    }

    fn module(&self, cases: &[Case], body: usize) -> String {
        let define = |((signature, bodies), index): (&Case, usize)| {
            let signature = signature.replace('@', &format!("@f{index}"));
            format!("define {} {signature} {{\n{}\n}}\n", self.convention, bodies[body])
        };
        cases.iter().zip(0..).map(define).collect()
    }

    /// The result for each case.
    fn compare(&self, cases: &[Case]) -> Vec<Value> {
        let [first, second] = [1, 2].map(|body| self.compile("", &self.module(cases, body)));
        let files = [("a.s", &*first), ("b.s", &*second), ("f.ll", &*self.module(cases, 0))];
        let wave = if self.chip.contains("64") {
            "--wave 64"
        } else if self.chip.contains("gfx1") {
            "--wave 32"
        } else {
            ""
        };
        let (_, mut document) = review(&files, &format!("--ir f.ll --jobs 1 {wave}"));
        let results: Vec<Value> = serde_json::from_value(document["results"].take()).unwrap();
        assert_eq!(results.len(), cases.len(), "{document:#}");
        results
    }

    /// The IR assumes what the first side tests, so the sides are equal only if we look where `llc` does.
    fn arguments(&self, types: &[Type], tally: &mut Tally) {
        let finish = |value: &str| match self.is_kernel() {
            true => format!("store float {value}, ptr addrspace(3) null\nret void"),
            false => format!("ret float {value}"),
        };
        let (result, attributes) = if self.is_kernel() { ("void", &[""][..]) } else { ("float", &["", "inreg"][..]) };
        let case = |ty: &Type, attribute: &str| {
            let signature = format!(
                "{result} @({} {attribute} %a, i32 %x, i32 {} %y)",
                ty.name(),
                attributes[attributes.len() - 1]
            );
            let assumed = format!("{}call void @llvm.assume(i1 %all)\n{}", ty.test(), finish("1.0"));
            (
                signature,
                [
                    assumed,
                    format!("{}%r = select i1 %all, float 1.0, float 2.0\n{}", ty.test(), finish("%r")),
                    finish("1.0"),
                ],
            )
        };
        let mut cases: Vec<Case> =
            types.iter().flat_map(|ty| attributes.iter().map(|attribute| case(ty, attribute))).collect();
        let pointer = Type { element: "ptr addrspace(5)", width: 32, shape: Shape::Scalar };
        for attribute in
            ["byref(i32)", "byval(i32)"].into_iter().filter(|_| self.has_caller() && self.selector.is_empty())
        {
            let (signature, bodies) = case(&pointer, attribute);
            cases.push((signature, bodies.map(|body| body.replace("%all0, %c0", "%all0, true"))));
        }
        for ((signature, _), result) in cases.iter().zip(self.compare(&cases)) {
            tally.add(self, signature, &result, result["verdict"] == "proved");
        }
    }

    /// An argument fills its register just if `llc` extends it with no instruction.
    fn extensions(&self, tally: &mut Tally) {
        let widths = [1, 4, 8, 16, 24].into_iter().filter(|&width| width > 1 || self.convention != "amdgpu_gfx");
        let kinds: Vec<(u32, &str)> = widths.flat_map(|width| [(width, "zext"), (width, "sext")]).collect();
        let body =
            |(width, kind)| format!("%w = {kind} i{width} %a to i32\n%r = bitcast i32 %w to float\nret float %r");
        let signature =
            |(width, kind)| format!("float @(i{width} {} %a)", if kind == "zext" { "zeroext" } else { "signext" });
        let cases: Vec<Case> = kinds.iter().map(|&kind| (signature(kind), [(); 3].map(|()| body(kind)))).collect();
        let untouched =
            vec![("float @(float %a)".to_owned(), [(); 3].map(|()| "ret float %a".to_owned())); cases.len()];
        let masked: Vec<Case> = cases
            .iter()
            .map(|(signature, bodies)| (signature.replace("zeroext", "").replace("signext", ""), bodies.clone()))
            .collect();
        let [own, untouched, masked] =
            [&cases, &untouched, &masked].map(|cases| self.compile("", &self.module(cases, 0)));
        let ir = self.module(&cases, 0);
        let (_, document) = review(&[("a.s", &masked), ("b.s", &untouched), ("f.ll", &ir)], "--ir f.ll --jobs 1");
        for (index, (signature, _)) in cases.iter().enumerate() {
            let (result, relies) = (&document["results"][index], code(&own, index) == code(&untouched, index));
            tally.add(self, signature, result, result["verdict"] == if relies { "proved" } else { "refuted" });
        }
    }

    /// The first and the last bit of a result count, in the registers that `llc` returns.
    fn results(&self, types: &[Type], tally: &mut Tally) {
        // `llc` cannot compile a shader that returns an `i1`, and it cuts the elements of a vector of `i48` short.
        let is_cut = |ty: &Type| ty.width == 48 && matches!(ty.shape, Shape::Vector(_));
        let types = types.iter().filter(|ty| (self.has_caller() || ty.width > 1) && !is_cut(ty));
        let case = |ty: &Type, index, bit| {
            (format!("{} @()", ty.name()), [None, None, Some(bit)].map(|bit| ty.one_bit(index, bit)))
        };
        let cases: Vec<Case> = types.flat_map(|ty| [case(ty, 0, 0), case(ty, ty.count() - 1, ty.width - 1)]).collect();
        let mir = self.compile("-stop-after=finalize-isel", &self.module(&cases, 2));
        let returns: Vec<&str> = mir.lines().filter(|line| line.contains("SI_RETURN")).collect();
        assert_eq!(returns.len(), cases.len());
        for (((signature, _), result), line) in cases.iter().zip(self.compare(&cases)).zip(returns) {
            let file = if line.contains("$vgpr") { "v" } else { "s" };
            let place = match line.matches(&format!("${file}gpr")).count() {
                1 => format!("comes back in {file}0 "),
                count => format!("comes back in {file}[0:{}] ", count - 1),
            };
            let is_right = result["verdict"] == "refuted" && result["assumptions"].to_string().contains(&place);
            tally.add(self, signature, &result, is_right);
        }
    }

    /// A register must be kept just if `llc` saves it around inline assembly that changes it.
    fn saved(&self, step: usize, tally: &mut Tally) {
        // The return address and the stack's three pointers are not for inline assembly.
        let sgprs = (0..30).chain(35..102).map(|index| ("s_mov_b32", format!("s{index}")));
        let vgprs = (0..256).map(|index| ("v_mov_b32", format!("v{index}")));
        let agprs = (0..if self.chip.contains("gfx9") { 256 } else { 0 })
            .map(|index| ("v_accvgpr_write_b32", format!("a{index}")));
        let registers: Vec<_> = sgprs.chain(vgprs).chain(agprs).step_by(step).collect();
        let clobber =
            |(_, name): &(&str, String)| format!("call void asm sideeffect \"\", \"~{{{name}}}\"()\nret void");
        let cases: Vec<Case> =
            registers.iter().map(|it| ("void @()".into(), ["ret void".into(), clobber(it), String::new()])).collect();
        let (ir, saving) = (self.module(&cases, 0), self.compile("", &self.module(&cases, 1)));
        let plain = self.compile("", &ir);
        let change = |text: String, ((mnemonic, name), index): (&(&str, String), usize)| {
            text.replacen(&format!("\nf{index}:"), &format!("\nf{index}: {mnemonic} {name}, 0"), 1)
        };
        let changed = registers.iter().zip(0..).fold(plain.clone(), change);
        // The write comes before the function's first wait.
        let flags = "--ir f.ll --jobs 1 --ignore-hazards";
        let (_, document) = review(&[("a.s", &plain), ("b.s", &changed), ("f.ll", &ir)], flags);
        for (index, (_, name)) in registers.iter().enumerate() {
            let (result, is_saved) = (&document["results"][index], code(&saving, index) != code(&plain, index));
            tally.add(self, name, result, result["verdict"] == if is_saved { "refuted" } else { "proved" });
        }
    }

    fn check(&self, types: &[Type], step: usize, tally: &mut Tally) {
        // GlobalISel in LLVM 22 loses an element of these, or crashes: three halves in SGPRs, and returned bfloats.
        let without = |is_broken: fn(&Type) -> bool| {
            types.iter().copied().filter(|ty| self.selector.is_empty() || !is_broken(ty)).collect::<Vec<_>>()
        };
        self.arguments(&without(|ty| matches!(ty.shape, Shape::Vector(3)) && ty.width == 16), tally);
        if !self.is_kernel() {
            self.results(&without(|ty| matches!(ty.shape, Shape::Vector(2..)) && ty.element == "bfloat"), tally);
        }
        // GlobalISel does not always use what it may rely on.
        if !self.is_kernel() && self.selector.is_empty() {
            self.extensions(tally);
        }
        if self.has_caller() && self.selector.is_empty() {
            self.saved(step, tally)
        }
    }
}

/// The instructions of the function with this number.
fn code(text: &str, index: usize) -> Vec<&str> {
    let lines = text.lines().skip_while(|line| !line.starts_with(&format!("f{index}:"))).skip(1);
    lines
        .take_while(|line| !line.starts_with(".Lfunc_end"))
        .map(str::trim)
        .filter(|line| line.starts_with(char::is_alphabetic))
        .collect()
}

#[derive(Default)]
struct Tally {
    right: usize,
    /// What the verdict itself says is not modelled.
    open: Vec<String>,
    wrong: Vec<String>,
}

impl Tally {
    fn add(&mut self, setting: &Setting, what: &str, result: &Value, is_right: bool) {
        let Setting { chip, convention, selector } = setting;
        let line = format!("{chip} {convention} {selector} {what}: {}", result["summary"]);
        match is_right {
            true => self.right += 1,
            false if line.contains("` is passed") => self.open.push(line),
            false => self.wrong.push(line),
        }
    }

    #[track_caller]
    fn assert_right(&self) {
        eprintln!(
            "{} agree with llc, {} are not modelled, {} are wrong",
            self.right,
            self.open.len(),
            self.wrong.len()
        );
        assert!(self.wrong.is_empty(), "{:#?}", self.wrong);
        assert!(self.right > 10 * self.open.len(), "{:#?}", self.open);
    }
}

#[needs::executable("llc-22")]
#[test]
fn a_sample_of_the_conventions_is_as_llc_has_it() {
    let (types, mut tally) = (Type::all(), Tally::default());
    for (index, convention) in ["ccc", "amdgpu_gfx", "amdgpu_ps", "amdgpu_kernel"].into_iter().enumerate() {
        let is_odd = |ty: &Type| ["i1", "<1 x bfloat>"].contains(&&*ty.name());
        let sample: Vec<Type> =
            types.iter().zip(index..).filter(|(ty, at)| at % 13 == 0 || is_odd(ty)).map(|(ty, _)| *ty).collect();
        let setting = Setting { chip: ["gfx942", "gfx1100", "gfx1201"][index % 3], convention, selector: SELECTORS[0] };
        setting.check(&sample, 19, &mut tally);
    }
    tally.assert_right();
}

#[test]
#[ignore = "it takes minutes"]
fn sweep_every_convention_is_as_llc_has_it() {
    let mut tally = Tally::default();
    for convention in CONVENTIONS {
        for (chip, selector) in CHIPS.into_iter().flat_map(|it| SELECTORS.map(|selector| (it, selector))) {
            // GlobalISel in LLVM 22 does not get through the kernels.
            if convention == "amdgpu_kernel" && !selector.is_empty() {
                continue;
            }
            let known = tally.wrong.len();
            Setting { chip, convention, selector }.check(&Type::all(), 1, &mut tally);
            eprintln!("{chip} {convention} {selector}: {} agree so far", tally.right);
            tally.wrong[known..].iter().for_each(|line| eprintln!("  {line}"));
        }
    }
    tally.assert_right();
}
