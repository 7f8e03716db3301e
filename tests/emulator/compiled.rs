//! Kernels that clang compiles, against the same computation on the host.

use half::f16;
use waveproof::Arch;
use waveproof::emulator::{Device, Executor, Launch, LoadError, Module};

use crate::{CHIPS, OPENCL, clang, mix};

const ITEMS: usize = 256;
pub(crate) const FEATURES: &str = include_str!("kernels/features.cl");

fn expected(kernel: &str, input: &[u64], id: usize) -> u64 {
    let (mine, other) = (input[id], input[id ^ 1]);
    let half = |bits: u64| f64::from(f16::from_bits(bits as u16 & 0xbfff));
    match kernel {
        "collatz" => {
            let next = |&n: &u64| (n != 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
            std::iter::successors(Some(mine % 200 + 1), next).count() as u64 - 1
        }
        "reduce" => input[id / 128 * 128..][..128].iter().fold(0, |sum, &value| value.wrapping_add(sum)),
        "histogram" if id == 8 => input.iter().map(|value| value & 0xffff_ffff).max().unwrap(),
        "histogram" => {
            input.iter().filter(|&value| value % 8 == id as u64).fold(0, |sum, &value| value.wrapping_add(sum))
        }
        "divide_64" => {
            let divisor = other >> (mine % 64) | 2;
            (mine / divisor) ^ (mine as i64 % divisor as i64) as u64
        }
        "divide_f32" => {
            let divisor = f32::from_bits((mine >> 32) as u32 & 0xbfff_ffff | 1);
            (f32::from_bits(mine as u32 & 0x80ff_ffff) / divisor).to_bits().into()
        }
        "divide_f64" => (f64::from_bits(mine & 0x801f_ffff_ffff_ffff) / f64::from_bits(other >> 2 | 1)).to_bits(),
        "halves" => {
            // The product is exact in f32, and rounding a sum to f32 first changes no f16 result.
            let product = f16::from_f32((half(mine) * half(mine >> 16)) as f32);
            f16::from_f32((f64::from(product) + half(mine)) as f32).to_bits().into()
        }
        "calls" => [0, 1, 1, 2, 3, 5, 8][(mine % 7) as usize],
        "scratch" => other % 32 * [2, 3, 5, 7, 11, 13, 17, 19][(mine % 8) as usize],
        "shuffles" => input[id ^ 21] << 32 | input[id ^ 3] & 0xffff_ffff,
        _ => unreachable!("{kernel}"),
    }
}

#[needs::executable("clang-22")]
#[test]
fn every_feature_agrees_with_the_host_on_every_target() {
    let input: Vec<u64> = (0..ITEMS as u64).map(mix).collect();
    let mut failures = Vec::new();
    // One level gives a linked code object, and the other a relocatable one.
    for flags in CHIPS.iter().flat_map(|chip| [format!("{chip} -O0 -c"), format!("{chip} -O2")]) {
        let module = Module::load(&clang(&format!("{OPENCL} {flags}"), FEATURES)).unwrap();
        assert_eq!(module.kernels().len(), 11);
        for kernel in module.kernels().iter().filter(|kernel| kernel.name() != "arguments") {
            let want: Vec<u64> = (0..ITEMS).map(|id| expected(kernel.name(), &input, id)).collect();
            let executors = [Executor::Fast, Executor::Fast, Executor::Portable, Executor::Reference];
            for (run, executor) in executors[..if flags.contains("-O2") { 4 } else { 2 }].iter().enumerate() {
                let mut device = Device::new();
                let (out, given) = (device.allocate::<u64>(ITEMS).unwrap(), device.upload(&input).unwrap());
                let launch = Launch::new([2, 1, 1], [128, 1, 1]).buffer(out).buffer(given).executor(*executor);
                let result = device.launch(kernel, &launch.sanitize(run == 0));
                if let Some(id) = (0..ITEMS).find(|&id| result.is_err() || device.read(out)[id] != want[id]) {
                    let (name, got, want) = (kernel.name(), device.read(out)[id], want[id]);
                    failures
                        .push(format!("{flags} {name} {executor:?}: [{id}] is {got:#x}, not {want:#x}; {result:?}"));
                }
            }
        }
        let mut device = Device::new();
        let out = device.allocate::<u32>(7 * 4 * 3).unwrap();
        let launch = Launch::of_work_items([7, 4, 3], [5, 3, 2]).buffer(out).value([9u64, 1000]).local(120);
        device.launch(module.kernel("arguments").unwrap(), &launch).unwrap();
        assert_eq!(device.read(out), Vec::from_iter((0..84).map(|index| index * 1000 + 9)), "{flags}");
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn check_saxpy(module: &Module) {
    let mut device = Device::new();
    let (x, y) = (device.upload(&[1.5f32; 96]).unwrap(), device.upload(&[2.0f32; 96]).unwrap());
    let launch = Launch::new([2, 1, 1], [48, 1, 1]).value(3.0f32).buffer(x).buffer(y);
    device.launch(module.kernel("saxpy").unwrap(), &launch).unwrap();
    assert_eq!(device.read(y), [6.5; 96]);
}

#[needs::executable("clang-22")]
#[test]
fn hip_bundles_load_compressed_or_not() {
    let hip = "-x hip -O2 -nogpulib -nogpuinc --cuda-device-only --offload-arch=gfx1201 --offload-arch=gfx942";
    for more in ["", "--offload-compress", "-mllvm -amdgpu-kernarg-preload-count=8"] {
        let bundle = clang(&format!("{hip} {more}"), include_str!("kernels/saxpy.hip"));
        check_saxpy(&Module::load_for(&bundle, Arch::Rdna4).unwrap());
        check_saxpy(&Module::load_for(&bundle, Arch::Cdna3).unwrap());
        let error = Module::load_for(&bundle, Arch::Rdna3).unwrap_err();
        assert!(matches!(error, LoadError::Architecture { found, .. } if found.len() == 2));
    }
}

#[needs::executable("clang-22")]
#[test]
fn a_c_kernel_runs_and_an_unresolved_symbol_is_named() {
    let c = "-x c -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -c";
    let kernel = "__attribute__((amdgpu_kernel)) void saxpy(float a, const float *x, float *y) {
        unsigned i = __builtin_amdgcn_workgroup_id_x() * 48 + __builtin_amdgcn_workitem_id_x();
        y[i] += times(a, x[i]);
    }";
    check_saxpy(
        &Module::load(&clang(c, &format!("float times(float a, float b) {{ return a * b; }} {kernel}"))).unwrap(),
    );
    let error = Module::load(&clang(c, &format!("float times(float, float); {kernel}"))).unwrap_err();
    assert_eq!(error, LoadError::Unresolved("times".into()));
}

#[needs::executable("clang-22")]
#[test]
fn recursion_gets_a_stack() {
    let source = "unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        __attribute__((amdgpu_kernel)) void table(unsigned *out) {
            out[__builtin_amdgcn_workitem_id_x()] = fibonacci(__builtin_amdgcn_workitem_id_x());
        }";
    for chip in CHIPS {
        let object = clang(&format!("-x c -target amdgcn-amd-amdhsa {chip} -nogpulib -O2 -c"), source);
        let (module, mut device) = (Module::load(&object).unwrap(), Device::new());
        let out = device.allocate::<u32>(9).unwrap();
        device.launch(module.kernel("table").unwrap(), &Launch::new([1; 3], [9, 1, 1]).buffer(out)).unwrap();
        assert_eq!(device.read(out), [0, 1, 1, 2, 3, 5, 8, 13, 21], "{chip}");
    }
}
