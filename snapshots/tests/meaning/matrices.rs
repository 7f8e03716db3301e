//! Matrix products. Each test places whole matrices by the published formulas, and multiplies them on the host.

use std::collections::BTreeMap;

use waveproof_semantics::ir::FloatFormat;
use waveproof_semantics::{Arch, Target};

use crate::machine::{Dice, Machine};

const A: u16 = 0;
const B: u16 = 16;
const C: u16 = 32;
const INDEX: u16 = 24;

/// Where an element `(block, row or column, k)` is: its lane and its position among that lane's elements.
type Layout<'a> = &'a dyn Fn(u32, u32, u32) -> (u32, u32);

#[derive(Default)]
struct Registers(BTreeMap<(u16, u32), u32>);

impl Registers {
    fn put(&mut self, first: u16, (lane, item): (u32, u32), width: u32, bits: u64) {
        for bit in (0..width).filter(|bit| bits >> bit & 1 == 1).map(|bit| item * width + bit) {
            *self.0.entry((first + (bit / 32) as u16, lane)).or_default() |= 1 << (bit % 32);
        }
    }
}

/// A type's width, and the bits of a number from -2 to 2 in it; for accumulators, of any small integer.
fn encode(ty: &str, value: i32) -> (u32, u64) {
    let float = |format: FloatFormat| (format.width(), format.nearest(value.into()));
    let small = |width: u32, one: u64, two: u64| {
        (width, [0, one, two][value.unsigned_abs() as usize] | u64::from(value < 0) << (width - 1))
    };
    match ty {
        "f16" => float(FloatFormat::F16),
        "bf16" => float(FloatFormat::Bf16),
        "f32" | "xf32" => float(FloatFormat::F32),
        "f64" => float(FloatFormat::F64),
        "fp8" => small(8, 0x38, 0x40),
        "bf8" => small(8, 0x3c, 0x40),
        "fp6" => small(6, 0x08, 0x10),
        "fp4" => small(4, 0x2, 0x4),
        _ => (ty.trim_start_matches(['i', 'u']).parse().unwrap(), value as u64),
    }
}

struct Product<'a> {
    /// The types of D, A and B.
    types: [&'a str; 3],
    /// Blocks, rows and columns, and the depth.
    shape: [u32; 3],
    /// Every lane that holds a copy of A and of B, as offsets.
    copies: &'a [u32],
    sparse: bool,
    layouts: [Layout<'a>; 3],
}

impl Product<'_> {
    fn check(&self, target: Target, text: &str) {
        let ([blocks, size, depth], [a_at, b_at, d_at]) = (self.shape, self.layouts);
        let (mut dice, mut registers, mut expected) = (Dice(11), Registers::default(), Registers::default());
        // RDNA3's float adder is exact only on terms of one sign.
        let least = if target.arch() <= Arch::Rdna35 && self.types[0] != "i32" { 0 } else { -2 };
        let mut matrix = |columns| -> Vec<Vec<i32>> {
            (0..size).map(|_| (0..columns).map(|_| least + dice.below((3 - least) as u64) as i32).collect()).collect()
        };
        for block in 0..blocks {
            let (mut a, b, c) = (matrix(depth), matrix(depth), matrix(size));
            for (n, k, copy) in
                (0..size).flat_map(|n| (0..depth).flat_map(move |k| self.copies.iter().map(move |copy| (n, k, copy))))
            {
                let shifted = |(lane, item)| (lane + copy, item);
                let (width, bits) = encode(self.types[2], b[n as usize][k as usize]);
                registers.put(B, shifted(b_at(block, n, k)), width, bits);
                let kept = [[0, 1], [0, 3], [1, 2], [2, 3], [1, 3]][(n + k / 4) as usize % 5];
                let (width, bits) = encode(self.types[1], a[n as usize][k as usize]);
                match kept.iter().position(|&position| position == k % 4) {
                    _ if !self.sparse => registers.put(A, shifted(a_at(block, n, k)), width, bits),
                    Some(which) => {
                        let place = a_at(block, n, k / 4 * 2 + which as u32);
                        registers.put(A, place, width, bits);
                        registers.put(INDEX, place, 2, (k % 4).into());
                    }
                    None => a[n as usize][k as usize] = 0,
                }
            }
            for (i, j) in (0..size as usize).flat_map(|i| (0..size as usize).map(move |j| (i, j))) {
                let sum = c[i][j] + a[i].iter().zip(&b[j]).map(|(x, y)| x * y).sum::<i32>();
                for (into, value) in [(&mut registers, c[i][j]), (&mut expected, sum)] {
                    let (width, bits) = encode(self.types[0], value);
                    into.put(C, d_at(block, i as u32, j as u32), width, bits);
                }
            }
        }
        let mut machine = Machine::new(target);
        (0..64)
            .for_each(|index| _ = machine.by_lane(index, |lane| registers.0.get(&(index, lane)).copied().unwrap_or(0)));
        machine.wave.set_exec(1);
        machine.run(text);
        for (index, lane) in (C..64).flat_map(|index| (0..machine.lanes()).map(move |lane| (index, lane))) {
            assert_eq!(
                machine.v(index, lane),
                expected.0.get(&(index, lane)).copied().unwrap_or(0),
                "{target}: {text}: v{index}[{lane}]"
            );
        }
    }
}

/// Every product of a target whose name has this prefix: its text, its types and its shape.
fn products(target: Target, prefix: &str) -> Vec<(String, [String; 3], [u32; 3])> {
    let isa = waveproof_snapshots::isa(target.arch());
    let named = isa.opcodes().filter(|(_, opcode)| {
        opcode.name.starts_with(prefix) && opcode.name.contains('x') && !opcode.name.contains("f8f6")
    });
    let product = |(_, opcode): (_, &waveproof_semantics::isa::Opcode)| {
        let words: Vec<&str> = opcode.name.split('_').skip(2).collect();
        let sizes: Vec<u32> = words[1].split('x').map(|size| size.parse().unwrap()).collect();
        let blocks = words[2].strip_suffix('b').and_then(|blocks| blocks.parse().ok());
        let types = [words[0], words[2 + usize::from(blocks.is_some())], words[words.len() - 1]].map(str::to_owned);
        let run = |(operand, first): (&waveproof_semantics::isa::Operand, u16)| {
            let bits = if target.wave().lanes() == 32 { operand.wave32_bits } else { operand.bits };
            format!("v[{first}:{}]", first + bits.div_ceil(32) - 1)
        };
        let operands: Vec<String> =
            opcode.operands.iter().zip([C, A, B, if prefix.ends_with('c') { INDEX } else { C }]).map(run).collect();
        let signs = if types[1].starts_with("iu") { " neg_lo:[1,1,0]" } else { "" };
        (format!("{} {}{signs}", opcode.name, operands.join(", ")), types, [blocks.unwrap_or(1), sizes[0], sizes[2]])
    };
    let products: Vec<_> = named.map(product).collect();
    assert!(products.len() >= 6, "{target} has {} of {prefix}", products.len());
    products
}

#[test]
fn rdna3_wants_copies_in_every_row() {
    for target in Target::all().filter(|target| target.arch() <= Arch::Rdna35) {
        let rows = target.wave().lanes() / 16;
        for (text, types, shape) in products(target, "v_wmma") {
            let spread = if types[0].ends_with("16") { 2 } else { 1 };
            let layouts: [Layout; 3] =
                [&|_, i, k| (i, k), &|_, j, k| (j, k), &|_, i, j| (i % rows * 16 + j, i / rows * spread)];
            let copies = &[0, 16, 32, 48][..rows as usize];
            Product { types: types.each_ref().map(String::as_str), shape, copies, sparse: false, layouts }
                .check(target, &text);
        }
    }
}

#[test]
fn rdna4_spreads_the_depth_over_rows() {
    for (target, prefix) in
        Target::all().filter(|target| target.arch() == Arch::Rdna4).flat_map(|t| [(t, "v_wmma"), (t, "v_swmmac")])
    {
        let (wide, sparse) = (target.wave().lanes() == 64, prefix == "v_swmmac");
        for (text, types, shape) in products(target, prefix) {
            // Runs of `run` values alternate between two rows; wave64 moves every other half run up by 32 lanes.
            let width = encode(&types[1], 0).0;
            let at = move |n: u32, k: u32, depth: u32| {
                let run = if width == 16 { depth / 4 } else { depth / 2 };
                match (wide && depth * width > 64, width) {
                    (true, 16) => (k / run * 16 + n, k % run),
                    (true, _) => (k / (run / 2) % 2 * 32 + k / run * 16 + n, k % (run / 2)),
                    (false, _) => (k / run % 2 * 16 + n, k / (2 * run) * run + k % run),
                }
            };
            let d_at =
                |_, i: u32, j| if wide { (i / 4 % 2 * 32 + i / 8 * 16 + j, i % 4) } else { (i / 8 * 16 + j, i % 8) };
            let layouts: [Layout; 3] =
                [&|_, i, k| at(i, k, shape[2] >> u32::from(sparse)), &|_, j, k| at(j, k, shape[2]), &d_at];
            Product { types: types.each_ref().map(String::as_str), shape, copies: &[0], sparse, layouts }
                .check(target, &text);
        }
    }
}

fn cdna_input(shape: [u32; 3], depth: u32, width: u32) -> impl Fn(u32, u32, u32) -> (u32, u32) {
    let [blocks, size, _] = shape;
    let (groups, share) = (64 / (size * blocks), depth * size * blocks / 64);
    let run = if width == 6 { share } else { share.min(128 / width) };
    move |block, n, k| (n + size * (block + blocks * (k / run % groups)), k / (run * groups) * run + k % run)
}

fn cdna_output(size: u32, is_double: bool) -> impl Fn(u32, u32, u32) -> (u32, u32) {
    let height = if is_double { 1 } else { 4 };
    let blocks_in_item = 64u32.div_ceil(size * size / height);
    let rows_in_item = 64 / blocks_in_item / size;
    let groups = size / (height * rows_in_item);
    move |block, i, j| match (is_double, size) {
        // AMD's matrix instruction calculator departs from the manual's general formula here.
        (true, 4) => (16 * i + 4 * block + j, 0),
        _ => (
            j + size * (i / height % rows_in_item + rows_in_item * (block % blocks_in_item)),
            i % height + height * (i / (height * rows_in_item) + groups * (block / blocks_in_item)),
        ),
    }
}

#[test]
fn cdna_follows_the_general_layout() {
    for (arch, prefix) in [Arch::Cdna3, Arch::Cdna4].into_iter().flat_map(|arch| [(arch, "v_mfma"), (arch, "v_smfmac")])
    {
        // CDNA3's 8-bit floats have another bias, which the conversions' tests cover.
        for (text, types, shape) in products(arch.into(), prefix)
            .into_iter()
            .filter(|(text, ..)| arch == Arch::Cdna4 || !text.contains("p8") && !text.contains("f8"))
        {
            let (sparse, width) = (prefix == "v_smfmac", encode(&types[1], 0).0);
            let (a_at, b_at) =
                (cdna_input(shape, shape[2] >> u32::from(sparse), width), cdna_input(shape, shape[2], width));
            let layouts: [Layout; 3] = [&a_at, &b_at, &cdna_output(shape[1], types[0] == "f64")];
            Product { types: types.each_ref().map(String::as_str), shape, copies: &[0], sparse, layouts }
                .check(arch.into(), &text);
        }
    }
}

#[test]
fn cdna4_mixes_formats_and_scales_blocks() {
    let shape = [1, 16, 128];
    let layouts: [Layout; 3] = [&cdna_input(shape, 128, 8), &cdna_input(shape, 128, 6), &cdna_output(16, false)];
    let product = Product { types: ["f32", "bf8", "fp6"], shape, copies: &[0], sparse: false, layouts };
    product.check(Arch::Cdna4.into(), "v_mfma_f32_16x16x128_f8f6f4 v[32:35], v[0:7], v[16:21], v[32:35] cbsz:1 blgp:2");
    // The scales 4 and 1/4 cancel.
    let scaled = "s_mov_b64 exec, -1\nv_mov_b32 v30, 0x8100\nv_mov_b32 v31, 125
        v_mfma_scale_f32_16x16x128_f8f6f4 v[32:35], v[0:7], v[16:21], v[32:35], v30, v31 op_sel:[1,0,0] op_sel_hi:[0,0,0] cbsz:1 blgp:2";
    product.check(Arch::Cdna4.into(), scaled);
}
