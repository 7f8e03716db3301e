//! Builds ordinary HIP programs as `docs/hip.md` says, and runs them on the library.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

struct Program(TempDir);

fn rocm() -> PathBuf {
    std::env::var_os("WAVEPROOF_ROCM").expect("WAVEPROOF_ROCM is not set").into()
}

/// Runs clang in the folder of the sources.
fn clang(command: &mut Command, flags: &str, out: &Path) {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs");
    let output = command.current_dir(sources).args(flags.split(' ')).arg("-o").arg(out).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

impl Program {
    fn build(compiler: &str, flags: &str) -> Program {
        let (program, test) = (Program(tempfile::tempdir().unwrap()), std::env::current_exe().unwrap());
        // Cargo puts the library beside this test.
        let (library, mut command) = (test.parent().unwrap().display(), Command::new(compiler));
        command.args([
            format!("-L{library}"),
            format!("-Wl,-rpath,{library}"),
            format!("-I{}/include", rocm().display()),
        ]);
        command.arg(format!("--rocm-device-lib-path={}/lib/amdgcn/bitcode", rocm().display()));
        clang(&mut command, &format!("-w -O2 {flags} -lamdhip64"), &program.0.path().join("program"));
        program
    }

    fn hip(flags: &str) -> Program {
        Program::build("clang++-22", &format!("-nogpuinc -include __clang_hip_runtime_wrapper.h {flags}"))
    }

    /// Its exit code, standard output and standard error.
    fn run(&self, arguments: &[&str], environment: &[(&str, &str)]) -> (i32, String, String) {
        let mut command = Command::new(self.0.path().join("program"));
        let output =
            command.current_dir(&self.0).args(arguments).env_clear().envs(environment.iter().copied()).output();
        let output = output.unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap_or_else(|| panic!("{}: {out}{error}", output.status)), out, error)
    }

    /// Its standard error, after it has passed with and without the sanitizer.
    fn passes(&self) -> String {
        let [plain, sanitized] = ["0", "1"].map(|level| self.run(&[], &[("WAVEPROOF_SANITIZE", level)]));
        assert!(plain.0 == 0 && plain.1.ends_with("passed\n") && plain == sanitized, "{plain:?}\n{sanitized:?}");
        plain.2
    }
}

#[needs::env(WAVEPROOF_ROCM)]
#[test]
fn a_sum_of_vectors_runs_on_the_chosen_chip_and_an_overrun_has_its_line() {
    let program = Program::hip("-g --offload-arch=gfx1100 --offload-arch=gfx950 vector_add.hip");
    assert_eq!(program.passes(), "");
    assert!(program.run(&[], &[]).1.starts_with("gfx1100: 11.0, waves of 32, 65536 bytes of LDS\n"));
    let other = program.run(&[], &[("WAVEPROOF_ARCH", "gfx950")]).1;
    assert_eq!(other, "gfx950: 9.5, waves of 64, 163840 bytes of LDS\npassed\n");
    let (code, _, error) = program.run(&[], &[("WAVEPROOF_ARCH", "gfx1201")]);
    assert!(code == 9 && error.contains("it has code for: gfx1100, gfx950"), "{error}");
    let (code, _, error) = program.run(&[], &[("OVERRUN", "1")]);
    assert!(code == 2 && error.contains("offset 4000 of argument") && error.contains("vector_add.hip:8"), "{error}");
}

#[needs::env(WAVEPROOF_ROCM)]
#[test]
fn a_product_of_matrices_runs_and_too_large_a_workgroup_is_refused() {
    let error = Program::hip("--offload-arch=gfx942 --offload-compress matmul.hip").passes();
    assert!(error.contains("`multiply<16>` was compiled for workgroups of at most 256"), "{error}");
}

#[needs::env(WAVEPROOF_ROCM)]
#[test]
fn a_reduction_has_variables_clocks_and_a_barrier_of_the_grid() {
    let error = Program::hip("--offload-arch=gfx1201 reduce.hip").passes();
    assert!(error.contains("16 bytes from offset 4 on do not fit in a variable of 16"), "{error}");
}

#[needs::env(WAVEPROOF_ROCM)]
#[test]
fn the_device_prints_what_the_host_does() {
    for flags in ["--offload-arch=gfx1100", "--offload-arch=gfx942 -mprintf-kind=buffered"] {
        let program = Program::hip(&format!("{flags} print.hip"));
        let (code, out, error) = program.run(&[], &[("WAVEPROOF_SANITIZE", "1")]);
        // Lanes with shorter messages may finish first.
        let sorted = |text: &str| std::collections::BTreeSet::from_iter(text.lines().map(str::to_owned));
        let parts: Vec<_> = out.split("device\n").map(sorted).collect();
        assert!(code == 0 && parts[0].len() == 5 && parts[0] == parts[1] && parts.len() == 3, "{flags}: {out}{error}");
        let (code, _, error) = program.run(&["fail"], &[]);
        let last = error.split_once("waveproof: the kernel trapped: ").unwrap_or_default().1;
        assert!(code == 2 && last.contains("`threadIdx.x < limit' failed"), "{flags}: {error}");
    }
}

#[needs::env(WAVEPROOF_ROCM)]
#[test]
fn a_program_of_two_files_follows_pointers_between_them() {
    assert_eq!(Program::hip("--offload-arch=gfx11-generic list_main.hip list.hip").passes(), "");
}

#[needs::env(WAVEPROOF_ROCM)]
#[test]
fn modules_load_and_mistakes_are_told() {
    let program = Program::build("clang-22", "-D__HIP_PLATFORM_AMD__ module.c");
    let flags = "-target amdgcn-amd-amdhsa -mcpu=gfx1150 -nogpulib -O2 -fvisibility=protected scale.c";
    clang(&mut Command::new("clang-22"), flags, &program.0.path().join("scale.hsaco"));
    let (code, out, error) = program.run(&["scale.hsaco"], &[]);
    assert_eq!((code, out.as_str()), (2, "85 85\nhipErrorInvalidValue\n"), "{error}");
    for words in [
        "hipGraphCreate: not supported",
        "there is no kernel `absent`; the code object has: scale",
        "16 bytes from offset 4 on do not fit in an allocation of 16",
        "has been freed before",
        "out of bounds: lane 0",
    ] {
        assert!(error.contains(words), "{words}: {error}");
    }
}
