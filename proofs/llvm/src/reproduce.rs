//! Turns a counterexample into a kernel that calls the function on its input, and stores the result that is wrong.

use std::fmt::Write;

use serde_json::json;
use waveproof_prover::{Counterexample, Reading};
use waveproof_semantics::Target;

use crate::abi::{Convention, split};
use crate::ll::{Function, Ty};

const KERNEL: &str = "waveproof.test";
/// All pointers into global memory lead into one array, so that they overlap as in the counterexample. Its address 0
/// is in the middle.
const ARENA_BYTES: i64 = 1 << 16;

/// A test that shows a wrong result without the prover.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Test {
    /// IR to add to the function's own file. It defines the kernel.
    pub kernel: String,
    /// What the IR says that the kernel stores.
    pub expected: Vec<u8>,
    lanes: u32,
}

impl Test {
    /// The launch file, given the name of a file with [`Test::expected`].
    pub fn launch(&self, expected: &str) -> String {
        let buffer = json!({"kind": "buffer", "type": "u8", "expected": expected});
        format!("{:#}\n", json!({"kernel": KERNEL, "grid": [1], "workgroup": [self.lanes], "args": [buffer]}))
    }
}

fn number(text: &str) -> Option<u128> {
    u128::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

/// The offset in the arena of something like `global[0x10]`.
fn offset_of(name: &str) -> Option<i64> {
    let address = number(name.strip_prefix("global[")?.strip_suffix(']')?)? as i64;
    address.checked_add(ARENA_BYTES / 2).filter(|offset| (0..ARENA_BYTES - 16).contains(offset))
}

struct Writer<'a> {
    example: &'a Counterexample,
    lanes: u32,
    tables: String,
    body: String,
    count: usize,
}

impl Writer<'_> {
    fn reading(&self, name: &str) -> Option<&Reading> {
        self.example.inputs.iter().find(|it| it.name == name)
    }

    /// Adds an instruction, and gives the name of its result.
    fn emit(&mut self, instruction: String) -> String {
        self.count += 1;
        let _ = writeln!(self.body, "  %v{} = {instruction}", self.count);
        format!("%v{}", self.count)
    }

    fn in_arena(&mut self, offset: impl std::fmt::Display) -> String {
        self.emit(format!("getelementptr i8, ptr addrspace(1) @{KERNEL}.memory, i64 {offset}"))
    }

    /// A scalar argument, from a table that the compiler cannot see into. `lane` is its index there.
    fn scalar(&mut self, name: &str, ty: &Ty, lane: &str) -> Option<String> {
        let (reading, table) = (self.reading(name)?, format!("@{KERNEL}.{}", self.count));
        let all = if reading.lanes.is_empty() {
            vec![reading.value.clone(); self.lanes as usize]
        } else {
            reading.lanes.clone()
        };
        let all = all.iter().map(|text| Some(format!("i128 {}", number(text)? as i128))).collect::<Option<Vec<_>>>()?;
        let _ = writeln!(
            self.tables,
            "{table} = protected addrspace(1) global [{} x i128] [{}]",
            all.len(),
            all.join(", ")
        );
        let place = self.emit(format!("getelementptr i128, ptr addrspace(1) {table}, i32 {lane}"));
        let bits = self.emit(format!("load i{}, ptr addrspace(1) {place}, align 8", ty.width().next_multiple_of(8)));
        Some(match ty {
            Ty::Int(width) if !width.is_multiple_of(8) => {
                self.emit(format!("trunc i{} {bits} to {ty}", width.next_multiple_of(8)))
            }
            Ty::Pointer(space @ (0 | 1 | 4)) => {
                let offset = self.emit(format!("add i64 {bits}, {}", ARENA_BYTES / 2));
                let pointer = self.in_arena(offset);
                if *space == 1 {
                    pointer
                } else {
                    self.emit(format!("addrspacecast ptr addrspace(1) {pointer} to {ty}"))
                }
            }
            Ty::Pointer(_) => return None,
            _ => self.emit(format!("bitcast i{} {bits} to {ty}", ty.width())),
        })
    }

    fn argument(&mut self, name: &str, ty: &Ty, lane: &str) -> Option<String> {
        let Ty::Vector(count, element) = ty else { return (ty.width() > 0).then(|| self.scalar(name, ty, lane))? };
        (0..*count).try_fold("poison".to_owned(), |vector, index| {
            let scalar =
                self.scalar(&if *count == 1 { name.into() } else { format!("{name}[{index}]") }, element, lane)?;
            Some(self.emit(format!("insertelement {ty} {vector}, {element} {scalar}, i32 {index}")))
        })
    }

    /// The part of a result that the counterexample finds wrong: its type, its name, and its right bits.
    fn wrong_result(&mut self, ty: &Ty, result: &str) -> Option<(u32, String, u128)> {
        let (register, width) = (self.example.place.strip_prefix('v')?.parse::<usize>().ok()?, ty.element().width());
        let differs = number(&self.example.before.value)? ^ number(&self.example.after.value)?;
        let holds = |&(first, low): &(usize, u32)| {
            (first..first + width.div_ceil(32) as usize).contains(&register)
                && (width != 16 || differs >> low & 0xffff != 0)
        };
        let index = (width > 0).then(|| split(ty).1.iter().position(holds))??;
        let name = if ty.count() == 1 { "the IR's result".into() } else { format!("the IR's result[{index}]") };
        let right = number(&self.reading(&name)?.value)?;
        let scalar = if ty.width() > 0 {
            result.into()
        } else {
            self.emit(format!("extractelement {ty} {result}, i32 {index}"))
        };
        (!matches!(ty.element(), Ty::Pointer(_))).then_some(())?;
        Some((width, self.emit(format!("bitcast {} {scalar} to i{width}", ty.element())), right))
    }

    fn wrong_memory(&mut self) -> Option<(u32, String, u128)> {
        let (text, place) = (&self.example.before.value, offset_of(&self.example.place)?);
        let (width, right, pointer) = (4 * (text.len() as u32 - 2), number(text)?, self.in_arena(place));
        Some((width, self.emit(format!("load volatile i{width}, ptr addrspace(1) {pointer}, align 1")), right))
    }
}

/// There is none unless a kernel can call the function, with scalars, vectors and pointers into global memory.
pub(crate) fn test(name: &str, function: &Function<'_>, target: Target, example: &Counterexample) -> Option<Test> {
    let convention = ["fastcc", "coldcc"].into_iter().find(|it| function.prefix.has(it)).unwrap_or_default();
    (Convention::of(function) == Ok(Convention::Callable) && example.approximations.is_empty()).then_some(())?;
    let mut w = Writer { example, lanes: target.wave().lanes(), tables: String::new(), body: String::new(), count: 0 };
    let exec = number(&w.reading("exec")?.value)? as i64;
    for byte in example
        .inputs
        .iter()
        .filter(|it| ["global[", "lds[", "scratch["].iter().any(|space| it.name.starts_with(space)))
    {
        let pointer = w.in_arena(offset_of(&byte.name)?);
        let _ = writeln!(w.body, "  store volatile i8 {}, ptr addrspace(1) {pointer}", number(&byte.value)? as i8);
    }
    let mut arguments = Vec::new();
    for parameter in &function.parameters {
        let lane = if parameter.attributes.has("inreg") { "0" } else { "%lane" };
        let value = w.argument(&format!("%{}", parameter.name), &parameter.ty, lane)?;
        let words =
            ["inreg ", "zeroext ", "signext "].into_iter().filter(|word| parameter.attributes.has(word.trim_end()));
        arguments.push(format!("{} {}{value}", parameter.ty, String::from_iter(words)));
    }
    let call = format!("call {convention} {} @\"{name}\"({})", function.result, arguments.join(", "));
    let _ = writeln!(w.body, "  {}{call}", if function.result == Ty::Void { "" } else { "%result = " });
    let (width, bits, right) = w.wrong_result(&function.result, "%result").or_else(|| w.wrong_memory())?;
    let (Writer { tables, body, lanes, .. }, lane) = (w, example.lane?);
    let kernel = format!(
        "@{KERNEL}.memory = protected addrspace(1) global [{ARENA_BYTES} x i8] zeroinitializer, align 4096\n{tables}
define amdgpu_kernel void @{KERNEL}(ptr addrspace(1) %out) {{
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %wide = zext i32 %lane to i64
  %bits = lshr i64 {exec}, %wide
  %active = trunc i64 %bits to i1
  br i1 %active, label %run, label %end
run:\n{body}  %shows = icmp eq i32 %lane, {lane}
  br i1 %shows, label %show, label %end
show:
  store i{width} {bits}, ptr addrspace(1) %out
  br label %end
end:
  ret void
}}\n"
    );
    Some(Test { kernel, expected: right.to_le_bytes()[..width.div_ceil(8) as usize].to_vec(), lanes })
}
