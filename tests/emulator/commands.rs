//! `exec` and `run` as scripts use them.

use std::fs;

use serde_json::{Value, json};

use crate::compiled::FEATURES;
use crate::{OPENCL, clang, waveproof};

fn registers(flags: &str, input: &str) -> Value {
    let (code, out, error) = waveproof(["exec", "--json"].into_iter().chain(flags.split(' ')), input);
    assert_eq!(code, 0, "{error}");
    serde_json::from_str::<Value>(&out).unwrap()["registers"].take()
}

#[test]
fn exec_takes_lanes_registers_and_modes() {
    let got = registers("--arch gfx1100 --lanes 3 --set v1=1,2,-1 --set s2=0x10", "v_add_co_u32 v0, vcc_lo, v1, s2");
    assert_eq!(got["v0"].as_array().unwrap()[..4], ["0x11", "0x12", "0xf", "0x0"]);
    assert_eq!([&got["vcc"], &got["exec"], &got["scc"]], ["0x4", "0x7", "0x0"]);
    assert_eq!(registers("--arch rdna3 --hex --set v2=9", "0203027e 0103007e")["v0"][31], "0x9");
    let tiny =
        |mode| registers(&format!("--arch cdna3 --set v1=1.0 --set v2=1e-30 --mode {mode}"), "v_add_f32 v0, v1, v2");
    assert_eq!([&tiny("default")["v0"][63], &tiny("round=up")["v0"][63]], ["0x3f800000", "0x3f800001"]);
}

#[test]
fn exec_refuses_bad_input_with_its_cause() {
    for (flags, input, cause) in [
        ("--set q1=1", "s_nop 0", "`q1` is no register"),
        ("--set s1=1,2", "s_nop 0", "one value for the whole wave"),
        ("--set v1=0x100000000", "s_nop 0", "does not fit in 32 bits"),
        ("--lanes 33", "s_nop 0", "more than the 32 lanes"),
        ("--lanes 1", "// nothing", "no instruction in it"),
        ("--budget 1000", "again: s_branch again", "budget is exhausted"),
        ("--lanes 1", "global_store_b32 v[0:1], v2, off", "out of bounds: lane 0"),
    ] {
        let (code, _, error) = waveproof(["exec", "--arch", "rdna3"].into_iter().chain(flags.split(' ')), input);
        assert!(code == 2 && error.contains(cause), "{flags}: {code} {error}");
    }
}

#[test]
fn a_trace_shows_what_changed() {
    let (_, _, trace) = waveproof("exec --arch rdna4 --trace".split(' '), "s_mov_b32 s3, 5\ns_cmp_eq_u32 s3, 5");
    assert!(trace.contains("s3=0x5") && trace.contains("scc=0x1"), "{trace}");
}

#[needs::executable("clang-22")]
#[test]
fn run_reads_structs_and_numpy_files_and_reports_a_difference() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    fs::write(path("kernel.o"), clang(&format!("{OPENCL} -mcpu=gfx1201 -O2 -c"), FEATURES)).unwrap();
    let want: Vec<u8> = (0..6u32).flat_map(|index| (index * 10 + 3).to_le_bytes()).collect();
    let header = format!("{:<117}\n", "{'descr': '<u4', 'fortran_order': False, 'shape': (6,), }");
    fs::write(path("want.npy"), [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &want].concat()).unwrap();
    let run = |change: &dyn Fn(&mut Value)| {
        let fields =
            json!([{"kind": "scalar", "type": "u8", "value": 3}, {"kind": "scalar", "type": "u64", "value": 10}]);
        let mut launch = json!({"kernel": "arguments", "work_items": [6], "workgroup": [5, 3, 2], "args": [
            {"kind": "buffer", "type": "u32", "expected": "want.npy"},
            {"kind": "struct", "fields": fields},
            {"kind": "local", "bytes": 120},
        ]});
        change(&mut launch);
        fs::write(path("launch.json"), launch.to_string()).unwrap();
        let (code, out, error) =
            waveproof(["run", &path("kernel.o"), "--launch", &path("launch.json"), "--out", &path("out")], "");
        (code, out + &error)
    };
    assert_eq!(run(&|_| {}).0, 0);
    assert_eq!(run(&|launch| (launch["work_items"], launch["args"][2]["bytes"]) = (json!([6.0]), json!(120.0))).0, 0);
    assert_eq!(fs::read(path("out/arg0.bin")).unwrap(), want);
    let fails = |change: &dyn Fn(&mut Value), code, message: &str| {
        let (got, text) = run(change);
        assert!(got == code && text.contains(message), "{got}: {text}");
    };
    fails(&|launch| launch["args"][1]["fields"][0]["value"] = json!(4), 1, "element 0 is 4, and 3 was expected");
    fails(&|launch| launch["args"][1]["fields"][0]["value"] = json!(256), 2, "256 is no value of type u8");
    fails(&|launch| launch["args"][0]["type"] = json!("f32"), 2, "the launch file says f32");
    fails(&|launch| launch["args"][0]["expect"] = json!("x"), 2, "unknown field `expect`");
    fails(&|launch| launch["work_items"] = json!([7]), 2, "offset 24 of argument 0 (24 bytes)");
    fails(&|launch| launch["work_items"] = json!([6.5]), 2, "floating point `6.5`");
    fails(&|launch| launch["kernel"] = json!("nope"), 2, "there is no kernel `nope`");
    fails(&|launch| launch["Kernel"] = json!("other"), 2, "the key `kernel` twice");
    fails(&|launch| launch["version"] = json!(2), 2, "format version 2");
}
