//! The example's kernel, through the emulator, the command and LLVM's tools.

#[path = "../../examples/reduction.rs"]
#[allow(dead_code, reason = "the example's `main`")]
mod reduction;

use std::path::Path;
use std::process::Command;

use serde_json::json;
use waveproof::builder::amd::*;
use waveproof::{Arch, Target};

/// A tool's standard output. It must succeed without a warning.
fn tool(folder: &Path, program: &str, arguments: &str) -> String {
    let output = Command::new(program).args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && errors.is_empty(), "{program} {arguments}: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_reduction_sums_any_length_on_three_architectures() {
    let (mut random, kernels) = (fastrand::Rng::with_seed(1), reduction::kernels().unwrap());
    assert_eq!(kernels.each_ref().map(|code| code.target().arch()), [Arch::Rdna3, Arch::Rdna4, Arch::Cdna3]);
    for length in [1, 33, 768, 769, 5000] {
        let input: Vec<u32> = (0..length).map(|_| random.u32(..)).collect();
        let expected = input.iter().fold(0u32, |sum, &element| sum.wrapping_add(element));
        for code in &kernels {
            assert_eq!(reduction::run(&reduction::code_object(code), &input).unwrap(), expected, "{}", code.target());
        }
    }
}

#[needs::executable("ld.lld-22")]
#[test]
fn the_command_runs_it_and_llvm_reads_and_links_it() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let buffer = |bytes: u32, input: &str| json!({"kind": "buffer", "type": "u32", "bytes": bytes, "input": input});
    let arguments = [buffer(4, "zero"), buffer(4000, "ones"), json!({"kind": "scalar", "type": "u32", "value": 1000})];
    let launch = json!({"kernel": "sum", "grid": [3, 1, 1], "workgroup": [256, 1, 1], "args": arguments});
    write("launch.json", launch.to_string().as_bytes());
    write("zero", &[0; 4]);
    write("ones", &[1, 0, 0, 0].repeat(1000));
    let run = |file: &str| {
        tool(folder.path(), env!("CARGO_BIN_EXE_waveproof"), &format!("run {file} --launch launch.json --out out"));
        assert_eq!(std::fs::read(folder.path().join("out/arg0.bin")).unwrap(), 1000u32.to_le_bytes());
    };
    for code in reduction::kernels().unwrap() {
        write("sum.o", &reduction::code_object(&code));
        run("sum.o");
        let listing = tool(folder.path(), "llvm-objdump-22", "-d sum.o");
        let listed = listing.lines().filter(|line| line.starts_with('\t'));
        let mnemonic = |line: &str| line.split_whitespace().next().unwrap().to_owned();
        let ours: Vec<_> = code.text().lines().filter(|line| !line.ends_with(':')).map(mnemonic).collect();
        assert_eq!(listed.map(mnemonic).collect::<Vec<_>>(), ours);
        assert!(tool(folder.path(), "llvm-readelf-22", "--notes sum.o").contains(".symbol:         sum.kd"));
        tool(folder.path(), "ld.lld-22", "-shared sum.o -o sum.so");
        run("sum.so");
    }
}

#[needs::executable("ld.lld-22")]
#[test]
fn the_descriptor_is_the_one_that_llvm_makes() {
    let folder = tempfile::tempdir().unwrap();
    for target in Target::all() {
        let (b, arch) = (Builder::new(target), target.arch());
        b.copy(v(20), s(40));
        let specific = match arch.has(waveproof_semantics::Feature::UnifiedAgprs) {
            true => (b.copy(a(9), 0), "next_free_vgpr 34\naccum_offset 24".to_owned()).1,
            false if arch.wave_sizes().len() == 1 => "next_free_vgpr 21".to_owned(),
            false => format!("next_free_vgpr 21\nwavefront_size32 {}", 64 / target.wave().lanes() - 1),
        };
        let settings = "group_segment_fixed_size 512\nprivate_segment_fixed_size 8\nenable_private_segment 1\n\
            kernarg_size 16\nuser_sgpr_kernarg_segment_ptr 1\nsystem_sgpr_workgroup_id_y 1\n\
            system_sgpr_workgroup_id_z 1\nsystem_vgpr_workitem_id 2\nfloat_denorm_mode_32 3\nnext_free_sgpr 41";
        let mut settings = settings.to_owned();
        if arch.has(waveproof_semantics::Feature::ScratchBuffer) {
            settings = settings.replace("enable_private_segment", "system_sgpr_private_segment_wavefront_offset");
        }
        let directives: String =
            settings.lines().chain(specific.lines()).map(|line| format!(".amdhsa_{line}\n")).collect();
        let source = format!(".globl k\nk:\n.rodata\n.amdhsa_kernel k\n{directives}.end_amdhsa_kernel\n");
        std::fs::write(folder.path().join("k.s"), source).unwrap();
        let wave = if target.wave().lanes() == 64 { "+wavefrontsize64" } else { "+wavefrontsize32" };
        let flags = format!("-triple=amdgcn-amd-amdhsa -mcpu={} -mattr={wave} -filetype=obj", arch.chips()[0]);
        tool(folder.path(), "llvm-mc-22", &format!("{flags} k.s -o theirs.o"));
        let kernel = Kernel::new("k").value::<u8>().buffer().lds(512).scratch(8);
        std::fs::write(folder.path().join("ours.o"), b.finish().unwrap().elf(&kernel)).unwrap();
        let [ours, theirs] = ["ours.o", "theirs.o"].map(|file| {
            let flags = std::fs::read(folder.path().join(file)).unwrap()[48..52].to_vec();
            (flags, tool(folder.path(), "llvm-readelf-22", &format!("-x .rodata {file}")))
        });
        assert_eq!(ours, theirs, "{target}");
    }
}
