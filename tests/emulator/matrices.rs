//! Matrix products that clang compiles for the chips without recordings, against the host's.

use waveproof::emulator::{Device, Launch, Module};

use crate::{clang, mix};

/// Each lane reads its elements of the row-major A and B by the layout in the chip's manual.
const SOURCE: &str = "
#define VECTOR(n) __attribute__((ext_vector_type(n)))
__attribute__((amdgpu_kernel)) void product(const int *a, const int *b, int *d) {
    unsigned lane = __builtin_amdgcn_workitem_id_x(), place = lane % 16, group = lane / 16;
    ELEMENT VECTOR(ITEMS) x, y;
    for (int item = 0; item < ITEMS; item++) {
        int k = item / RUN * RUN * GROUPS + group * RUN + item % RUN;
        x[item] = a[place * ITEMS * GROUPS + k], y[item] = b[k * 16 + place];
    }
    SUM VECTOR(16 / GROUPS) z = 1;
    z = PRODUCT;
    for (int item = 0; item < 16 / GROUPS; item++) d[(ROW) * 16 + place] = z[item];
}";

struct Case {
    chip: &'static str,
    /// The types of the factors and of the sum.
    types: [&'static str; 2],
    /// How many elements a lane holds, and how many of those are consecutive.
    items: [usize; 2],
    call: &'static str,
}

const HALVES: [&str; 2] = ["_Float16", "float"];
const CASES: [Case; 9] = [
    Case { chip: "gfx908", types: HALVES, items: [4, 4], call: "mfma_f32_16x16x16f16(x, y, z, 0, 0, 0)" },
    Case { chip: "gfx908", types: ["float"; 2], items: [1, 1], call: "mfma_f32_16x16x4f32(x[0], y[0], z, 0, 0, 0)" },
    Case {
        chip: "gfx908",
        types: ["char", "int"],
        items: [4, 4],
        call: "mfma_i32_16x16x16i8(AS(int, x), AS(int, y), z, 0, 0, 0)",
    },
    Case { chip: "gfx90a", types: HALVES, items: [4, 4], call: "mfma_f32_16x16x16f16(x, y, z, 0, 0, 0)" },
    Case { chip: "gfx90a", types: ["double"; 2], items: [1, 1], call: "mfma_f64_16x16x4f64(x[0], y[0], z, 0, 0, 0)" },
    Case {
        chip: "gfx90a",
        types: ["__bf16", "float"],
        items: [4, 4],
        call: "mfma_f32_16x16x16bf16_1k(AS(short VECTOR(4), x), AS(short VECTOR(4), y), z, 0, 0, 0)",
    },
    Case { chip: "gfx1250", types: HALVES, items: [16, 8], call: "wmma_f32_16x16x32_f16(0, x, 0, y, 0, z, 0, 0)" },
    Case {
        chip: "gfx1250",
        types: ["_Float16"; 2],
        items: [16, 8],
        call: "wmma_f16_16x16x32_f16(0, x, 0, y, 0, z, 0, 0)",
    },
    Case { chip: "gfx1250", types: ["float"; 2], items: [2, 2], call: "wmma_f32_16x16x4_f32(0, x, 0, y, 0, z, 0, 0)" },
];

#[needs::executable("clang-22")]
#[test]
fn products_of_small_integers_are_exact() {
    for Case { chip, types: [element, sum], items: [items, run], call } in CASES {
        let groups = if call.starts_with("wmma") { 2 } else { 4 };
        let row = if sum == "double" { "item * 4 + group" } else { "group * (16 / GROUPS) + item" };
        let source = format!(
            "#define ELEMENT {element}\n#define SUM {sum}\n#define ITEMS {items}\n#define RUN {run}\n#define GROUPS {groups}\n\
             #define ROW {row}\n#define AS __builtin_bit_cast\n#define PRODUCT __builtin_amdgcn_{call}\n{SOURCE}"
        );
        let object = clang(&format!("-x c -target amdgcn-amd-amdhsa -mcpu={chip} -nogpulib -O2 -c"), &source);
        let depth = items * groups;
        let [a, b] =
            [0, 1000].map(|seed| Vec::from_iter((0..16 * depth as u64).map(|n| (mix(seed + n) % 11) as i32 - 5)));
        let dot = |n: usize| 1 + (0..depth).map(|k| a[n / 16 * depth + k] * b[k * 16 + n % 16]).sum::<i32>();
        let (module, mut device) = (Module::load(&object).unwrap(), Device::new());
        let (x, y, d) = (device.upload(&a).unwrap(), device.upload(&b).unwrap(), device.allocate::<i32>(256).unwrap());
        let launch = Launch::new([1; 3], [16 * groups as u32, 1, 1]).buffer(x).buffer(y).buffer(d).sanitize(true);
        device
            .launch(module.kernel("product").unwrap(), &launch)
            .unwrap_or_else(|error| panic!("{chip} {call}: {error}"));
        assert_eq!(device.read(d), Vec::from_iter((0..256).map(dot)), "{chip} {call}");
    }
}
