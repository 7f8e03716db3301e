//! Finding a bug: lines of source, who wrote an element, narrow traces, counts, and the list of kernels.

use std::fs;

use serde_json::{Value, json};
use waveproof::Arch;
use waveproof::assembly::assemble;
use waveproof::emulator::{Device, Executor, Kernel, Launch, LaunchError, Module, RawKernel};

use crate::{OPENCL, clang, waveproof};

const SOURCE: &str = "global float offset = 0;
static void put(global float *cell, float value) {
    *cell = value;
}
kernel void fill(global float *out, global float *spare, uint count) {
    uint i = __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x();
    if (i < count) put(out + i, (i + offset) * (i < 100 ? 1 : 1.5f));
}";

#[needs::executable("clang-22")]
#[test]
fn a_fault_has_its_lines_and_names_an_empty_buffer() {
    for flags in
        ["-mcpu=gfx1100 -c -g", "-mcpu=gfx942 -gdwarf-4 -gline-tables-only", "-mcpu=gfx1201 -g -c -ffunction-sections"]
    {
        let (module, mut device) =
            (Module::load(&clang(&format!("{OPENCL} -O2 {flags}"), SOURCE)).unwrap(), Device::new());
        let [before, empty] = [64, 0].map(|count| device.allocate::<f32>(count).unwrap());
        let launch = Launch::new([1; 3], [64, 1, 1]).buffer(empty).buffer(before).value(1u32);
        let Err(LaunchError::Fault(fault)) = device.launch(&module.kernels()[0], &launch) else { panic!() };
        assert_eq!(Vec::from_iter(fault.source.iter().map(|place| place.line)), [3, 7], "{flags}: {fault}");
        assert!(fault.to_string().contains("offset 0 of argument 0 (0 bytes)"), "{fault}");
    }
}

/// A folder with the kernel, and a launch that expects each of 8 by 16 elements to be its index plus 2.
struct Case(tempfile::TempDir);

impl Case {
    fn new() -> Case {
        let case = Case(tempfile::tempdir().unwrap());
        fs::write(case.path("kernel.o"), clang(&format!("{OPENCL} -mcpu=gfx1100 -O2 -g -c"), SOURCE)).unwrap();
        fs::write(case.path("want.bin"), Vec::from_iter((2..130).flat_map(|it| (it as f32).to_le_bytes()))).unwrap();
        fs::write(case.path("two.bin"), 2f32.to_le_bytes()).unwrap();
        case
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    fn run(&self, count: u32, flags: &str) -> (i32, String, String) {
        let launch = json!({"grid": [2], "workgroup": [64], "args": [
            {"kind": "buffer", "type": "f32", "shape": [8, 16], "expected": "want.bin"},
            {"kind": "buffer", "type": "f32", "shape": [3]},
            {"kind": "scalar", "type": "u32", "value": count},
        ], "variables": [{"name": "offset", "type": "f32", "input": "two.bin", "expected": "two.bin"}]});
        let (object, file) = (self.path("kernel.o"), self.path("launch.json"));
        fs::write(&file, launch.to_string()).unwrap();
        waveproof(["run", &object, "--launch", &file].into_iter().chain(flags.split_whitespace()), "")
    }
}

#[needs::executable("clang-22")]
#[test]
fn a_mismatch_has_its_position_its_largest_error_and_its_writer() {
    let case = Case::new();
    let (code, out, error) = case.run(128, "--json");
    assert_eq!(code, 1, "{error}");
    let checked = &serde_json::from_str::<Value>(&out).unwrap()["checked"];
    let (check, writer) = (&checked[0], &checked[0]["writer"]);
    assert_eq!([&check["differing"], &check["first"]["position"]], [&json!(28), &json!([6, 4])]);
    assert_eq!([&check["largest"]["position"], &check["largest"]["error"]], [&json!([7, 15]), &json!("64.5")]);
    assert_eq!([&writer["workgroup"], &writer["wave"], &writer["lane"]], [&json!([1, 0, 0]), &json!(1), &json!(4)]);
    assert_eq!([&writer["source"][1]["line"], &checked[1]["matches"]], [&json!(7), &json!(true)]);
    let (_, out, _) = case.run(90, "");
    assert!(
        out.contains("element [5, 10] is 0.0 (0x0), and 92.0 (0x42b80000) was expected\n  nothing wrote it"),
        "{out}"
    );
}

#[needs::executable("clang-22")]
#[test]
fn a_trace_is_narrowed_and_shows_floats() {
    let case = Case::new();
    let steps =
        |flags| Vec::from_iter(case.run(128, flags).2.lines().filter(|it| it.starts_with('(')).map(str::to_owned));
    let of_wave = steps("--trace-workgroup 1 --trace-wave 0");
    assert!(of_wave.iter().all(|line| line.starts_with("(1,0,0) w0 ")), "{of_wave:?}");
    assert!(of_wave.iter().any(|line| line.contains("v_cvt_f32_u32") && line.contains("=64.0,65.0,")), "{of_wave:?}");
    assert!(of_wave.iter().any(|line| line.contains("s_load_b32") && line.ends_with("=2.0")), "{of_wave:?}");
    let stores = steps("--trace-at source:3");
    assert_eq!(stores.iter().filter(|line| line.contains("global_store")).count(), 4);
    assert!(!stores.iter().any(|line| line.contains("v_cvt")), "{stores:?}");
    let [element] = &steps("--trace-memory arg0[6,4]")[..] else { panic!() };
    assert!(element.starts_with("(1,0,0) w1") && element.ends_with("lane 4 writes global[0x10300000190]=153.0"));
    for (flags, words) in [
        ("--trace-workgroup 2", "has no workgroup (2, 0, 0)"),
        ("--trace-wave 2", "there is no wave 2"),
        ("--trace-at source:99", "no instruction comes from source:99"),
        ("--trace-at 0xfffff0", "there is no instruction at"),
        ("--trace-memory arg0[8]", "not within the shape [8, 16]"),
        ("--trace-memory arg2", "there are: arg0, arg1, offset"),
    ] {
        let (code, _, error) = case.run(128, flags);
        assert!(code == 2 && error.contains(words), "{flags}: {error}");
    }
}

#[needs::executable("clang-22")]
#[test]
fn kernels_lists_arguments_and_resources() {
    let case = Case::new();
    let (code, out, error) = waveproof(["kernels", &case.path("kernel.o"), "--json"], "");
    assert_eq!(code, 0, "{error}");
    let chip = &serde_json::from_str::<Value>(&out).unwrap()["chips"][0];
    let kernel = &chip["kernels"][0];
    assert_eq!([&chip["chip"], &kernel["name"], &kernel["arguments"][2]["type"]], ["gfx1100", "fill", "uint"]);
    assert_eq!([&kernel["wave"], &kernel["max_workgroup"], &kernel["arguments"][2]["offset"]], [32, 256, 16]);
    let (code, _, error) = waveproof(["kernels", &case.path("two.bin")], "");
    assert!(code == 2 && error.contains("neither an ELF file nor an offload bundle"), "{error}");
}

#[test]
fn a_profile_counts_lanes_banks_and_lines_alike_on_both_executors() {
    let text = "s_load_b64 s[4:5], s[0:1], 0
        v_lshlrev_b32 v1, 2, v0 \n v_lshlrev_b32 v2, 7, v0 \n v_lshlrev_b32 v3, 3, v0 \n v_mov_b32 v4, 0
        ds_store_b32 v1, v0 \n ds_load_b32 v5, v2 \n ds_load_b32 v5, v4 \n ds_load_b64 v[5:6], v3
        ds_load_2addr_b32 v[5:6], v3 offset1:1
        global_load_b32 v5, v1, s[4:5] \n global_load_b32 v5, v1, s[4:5] offset:4
        s_mov_b32 exec_lo, 0xff \n global_store_b32 v2, v0, s[4:5] \n s_endpgm";
    let kernel = Kernel::from_code(Arch::Rdna3, &assemble(Arch::Rdna3, text).unwrap(), &RawKernel::default());
    let [fast, reference] = [Executor::Fast, Executor::Reference].map(|executor| {
        let mut device = Device::new();
        let launch = Launch::new([3, 1, 1], [32, 1, 1]).buffer(device.allocate::<u8>(4096).unwrap()).executor(executor);
        device.profile(&kernel, &launch).unwrap().1
    });
    assert_eq!(fast, reference);
    // In LDS: a bank for each lane, one bank for all, one dword for all, two groups of 16, and twice two lanes a bank.
    let costs = [(1, 1), (32, 1), (1, 1), (2, 2), (4, 2), (1, 1), (2, 1), (8, 1)];
    let got = fast.accesses.iter().map(|access| (access.cost / access.runs, access.least_cost / access.runs));
    assert_eq!(Vec::from_iter(got), costs);
    assert_eq!((fast.active_lanes, fast.lanes), (3 * (11 * 32 + 8), 3 * 12 * 32));
    assert_eq!(fast.classes[..3], [("lds", 15), ("vector", 12), ("vector memory", 9)]);
}
