//! Random C functions, compiled for the host and for every target. `WAVEPROOF_SWEEP` gives their number.

use std::fmt::Write;
use std::process::Command;

use waveproof::emulator::{Device, Launch, Module};

use crate::{CHIPS, OPENCL, clang, mix, piped};

const INPUTS: usize = 64;
/// By default, each chip gets one batch.
const BATCH: usize = 13;

/// Valid in C and in OpenCL C, and free of undefined behaviour.
const PRELUDE: &str = "
#define CAST(name, from, to) static to name(from x) { union { from f; to t; } u = {x}; return u.t; }
CAST(f32, uint, float) CAST(f64, ulong, double) CAST(raw32, float, uint) CAST(raw64, double, ulong)
static uint bits32(float x) { return x != x ? 1 : raw32(x); }
static ulong bits64(double x) { return x != x ? 1 : raw64(x); }
static int whole(float x) { return x > -2e9f && x < 2e9f ? (int)x : 0; }
static long whole64(double x) { return x > -9e18 && x < 9e18 ? (long)x : 0; }
";

/// For `uint`, `ulong`, `float` and `double`, expressions in which `U`, `L`, `F` and `D` stand for others.
const FORMS: [&[&str]; 4] = [
    &[
        "U + U",
        "U - U",
        "U * U",
        "U & U",
        "U | U",
        "U ^ ~U",
        "U << (U & 31)",
        "U >> (U & 31)",
        "(int)U >> (U & 31)",
        "U / (U | 1)",
        "(int)U % (int)(U >> 1 | 1)",
        "U / 7",
        "U < U ? U : U",
        "(int)U < (int)U",
        "F < F ? U : U",
        "(short)U",
        "(uchar)U",
        "(ushort)(U * U)",
        "__builtin_popcount(U)",
        "__builtin_clz(U | 1)",
        "__builtin_bswap32(U)",
        "(U & 0xffffff) * (U >> 8)",
        "L >> 32",
        "L",
        "bits32(F)",
        "whole(F)",
        "D >= D",
        "U & U | ~U & U",
    ],
    &[
        "L + L",
        "L - L",
        "L * L",
        "L ^ L",
        "L << (U & 63)",
        "(long)L >> (U & 63)",
        "L / (L | 1)",
        "(ulong)U * U + L",
        "(long)(int)U * (int)U",
        "(long)L < (long)L ? L : L",
        "__builtin_ctzl(L | 1ul << 63)",
        "bits64(D)",
        "whole64(D)",
    ],
    &[
        "F + F",
        "F - F",
        "F * F",
        "F / F",
        "-F",
        "__builtin_fabsf(F)",
        "__builtin_fmaf(F, F, F)",
        "__builtin_floorf(F)",
        "__builtin_rintf(F)",
        "__builtin_truncf(F)",
        "U",
        "(int)U",
        "(long)L",
        "D",
        "f32(U)",
        "f32(U & 0x80ffffff)",
        "F > F ? F : F",
    ],
    &[
        "D + D",
        "D * D",
        "D / D",
        "-D",
        "__builtin_fma(D, D, D)",
        "__builtin_ceil(D)",
        "F",
        "L",
        "(int)U",
        "f64(L)",
        "f64(L >> 11)",
    ],
];
const TYPES: [(char, &str); 4] = [('U', "uint"), ('L', "ulong"), ('F', "float"), ('D', "double")];
/// None is known to have 23 or 24 bits, since LLVM 22 divides those wrongly: see `docs/findings.md`.
const LEAVES: [&[&str]; 4] = [
    &["a", "a >> 32", "b", "b >> 57", "i", "3", "0x80000000u", "0xfff1"],
    &["a", "b", "b >> 44", "-5"],
    &["f32(a)", "f32(b >> 32)", "(short)b", "0.5f", "3.7f"],
    &["f64(a)", "(int)b", "-2.0", "1e-300"],
];

fn expression(ty: usize, depth: u32, state: &mut u64) -> String {
    *state = mix(*state);
    let choices = if depth == 0 { LEAVES[ty] } else { FORMS[ty] };
    let mut text = format!("(({})(", TYPES[ty].1);
    for letter in choices[(*state % choices.len() as u64) as usize].chars() {
        match TYPES.iter().position(|&(hole, _)| hole == letter) {
            Some(ty) => text += &expression(ty, depth - 1 - u32::from(depth > 1 && state.is_multiple_of(3)), state),
            None => text.push(letter),
        }
    }
    text + "))"
}

fn function(number: usize) -> String {
    let mut state = number as u64;
    let [test, taken, always, result] =
        [(0, 1), (1, 3), (0, 3), (1, 3)].map(|(ty, depth)| expression(ty, depth, &mut state));
    format!(
        "static ulong g{number}(ulong a, ulong b) {{
            uint i = 0;
            for (uint n = a % 4; i < n; i++) {{ if ({test} & 1) a += {taken}; b ^= {always}; }}
            return {result} + a + b;
        }}\n"
    )
}

fn on_host(functions: &str, numbers: &[usize], input: &[u64]) -> Vec<u64> {
    let mut source = format!(
        "typedef unsigned char uchar; typedef unsigned short ushort; typedef unsigned uint;
        typedef unsigned long ulong; int printf(const char *, ...); {functions} int main() {{ ulong in[] = {{"
    );
    input.iter().for_each(|value| write!(source, "{value:#x},").unwrap());
    source += "};";
    for number in numbers {
        write!(source, "for (int i = 0; i < {INPUTS}; i++) printf(\"%lu\\n\", g{number}(in[i], in[i ^ 1]));").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("host");
    let flags = ["-x", "c", "-w", "-ffp-contract=off", "-", "-lm", "-o"];
    let built = piped(Command::new("clang-22").args(flags).arg(&program), &(source + "}"));
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    String::from_utf8(Command::new(program).output().unwrap().stdout)
        .unwrap()
        .lines()
        .map(|line| line.parse().unwrap())
        .collect()
}

#[needs::executable("clang-22")]
#[test]
fn random_functions_agree_with_the_host() {
    let count = std::env::var("WAVEPROOF_SWEEP").map_or(BATCH * CHIPS.len(), |count| count.parse().unwrap());
    let edges =
        [0, 1, u64::MAX, 1 << 63, 0x7f80_0000_8000_0000, 0x7ff0_0000_0000_0000, 0x0000_0001_7fc0_0000, 0x3f80_0000];
    let input: Vec<u64> = edges.into_iter().chain((0..).map(mix)).take(INPUTS).collect();
    let mut failures = Vec::new();
    for (batch, numbers) in Vec::from_iter(0..count).chunks(BATCH).enumerate() {
        let mut source: String =
            std::iter::once(PRELUDE.into()).chain(numbers.iter().map(|&number| function(number))).collect();
        let wanted = on_host(&source, numbers, &input);
        assert_eq!(wanted.len(), numbers.len() * INPUTS);
        for number in numbers {
            let body = format!("uint i = __builtin_amdgcn_workitem_id_x(); out[i] = g{number}(in[i], in[i ^ 1]);");
            writeln!(source, "kernel void k{number}(global ulong *out, global const ulong *in) {{ {body} }}").unwrap();
        }
        let flags =
            format!("{} -O{}", CHIPS[batch % CHIPS.len()], if (batch + batch / CHIPS.len()) % 4 == 3 { 0 } else { 2 });
        let module = Module::load(&clang(&format!("{OPENCL} -w -c {flags}"), &source)).unwrap();
        // The sanitizer must neither change a result nor find anything.
        let runs = numbers.iter().zip(wanted.chunks(INPUTS)).flat_map(|run| [(run, false), (run, true)]);
        for ((number, want), sanitize) in runs {
            let mut device = Device::new();
            let (out, given) = (device.allocate::<u64>(INPUTS).unwrap(), device.upload(&input).unwrap());
            let launch = Launch::new([1; 3], [INPUTS as u32, 1, 1]).buffer(out).buffer(given).sanitize(sanitize);
            let result = device.launch(module.kernel(&format!("k{number}")).unwrap(), &launch);
            if let Some(i) = (0..INPUTS).find(|&i| result.is_err() || device.read(out)[i] != want[i]) {
                let (a, b, got, want) = (input[i], input[i ^ 1], device.read(out)[i], want[i]);
                failures.push(format!(
                    "{flags}: g{number}({a:#x}, {b:#x}) is {got:#x}, not {want:#x}; {result:?}\n{}",
                    function(*number)
                ));
            }
        }
    }
    assert!(failures.is_empty(), "{} of {count} differ:\n{}", failures.len(), failures.join("\n"));
}
