//! Times the emulator on four kernels, beside native code for the same work and, if given, remu.
//!
//! `WAVEPROOF_DATA=DIR cargo bench --bench emulator [-- PATH/libremu.so]`

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};
use waveproof::Arch;
use waveproof::assembly::assemble;
use waveproof::emulator::{Device, Executor, Kernel, Launch, Module, RawKernel};
use waveproof_program::Image;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type RunAsm = unsafe extern "C" fn(*const u8, u32, u32, u32, u32, u32, u32, u32, *const u64) -> i32;

/// The least of some runs, in milliseconds.
fn best(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..runs).try_fold(f64::MAX, |least, _| {
        let start = Instant::now();
        work()?;
        Ok(least.min(start.elapsed().as_secs_f64() * 1e3))
    })
}

/// The whole command, which also starts a process, parses the snapshots and checks the result.
const RUN: &str = "run kernel.elf --launch launch.json --threads 1";

fn command(folder: &Path, arguments: &str) -> Result<()> {
    let output =
        Command::new(env!("CARGO_BIN_EXE_waveproof")).current_dir(folder).args(arguments.split(' ')).output()?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// The whole command on one wave of a small kernel, and the command doing nothing.
fn smallest_command() -> Result<[f64; 2]> {
    let (folder, buffer) = (tempfile::tempdir()?, json!({"kind": "buffer", "type": "f32", "bytes": 128}));
    let args = json!([{"kind": "scalar", "type": "f32", "value": 3}, buffer, buffer]);
    let launch = json!({"kernel": "saxpy", "grid": [1], "workgroup": [32], "args": args});
    fs::write(folder.path().join("launch.json"), launch.to_string())?;
    let flags = "-target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 -o kernel.elf".split(' ');
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/saxpy.cl");
    Command::new("clang-22").current_dir(&folder).args(flags).arg(source).status()?;
    Ok([best(50, || command(folder.path(), RUN))?, best(50, || command(folder.path(), "--version"))?])
}

struct Case {
    folder: PathBuf,
    name: String,
    object: Vec<u8>,
    grid: [u32; 3],
    workgroup: [u32; 3],
    /// The output comes first.
    buffers: Vec<Vec<u32>>,
    scalars: Vec<u32>,
}

impl Case {
    fn read(folder: &Path) -> Result<Case> {
        let launch: Value = serde_json::from_slice(&fs::read(folder.join("launch.json"))?)?;
        let number = |value: &Value| value.as_u64().unwrap_or(0) as u32;
        let (mut buffers, mut scalars) = (Vec::new(), Vec::new());
        for argument in launch["args"].as_array().ok_or("no arguments")? {
            match argument["input"].as_str() {
                _ if argument["kind"] == "scalar" => scalars.push(number(&argument["value"])),
                Some(file) => buffers.push(
                    fs::read(folder.join(file))?.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect(),
                ),
                None => buffers.push(vec![0; number(&argument["bytes"]) as usize / 4]),
            }
        }
        let [grid, workgroup] = ["grid", "workgroup"].map(|key| [0, 1, 2].map(|axis| number(&launch[key][axis])));
        let (name, object) =
            (launch["kernel"].as_str().ok_or("no kernel")?.into(), fs::read(folder.join("kernel.elf"))?);
        Ok(Case { folder: folder.into(), name, object, grid, workgroup, buffers, scalars })
    }

    /// Loads, compiles and runs. The kernels ignore ids along z, so `repeats` there multiplies the work.
    fn emulate(&self, threads: usize, repeats: u32) -> Result<()> {
        self.launch(repeats, |launch| launch.threads(threads))
    }

    fn launch(&self, repeats: u32, settings: impl Fn(Launch) -> Launch) -> Result<()> {
        let (module, mut device) = (Module::load(&self.object)?, Device::new());
        let mut launch = settings(Launch::new([self.grid[0], self.grid[1], self.grid[2] * repeats], self.workgroup));
        for buffer in &self.buffers {
            launch = launch.buffer(device.upload(buffer)?);
        }
        device.launch(module.kernel(&self.name)?, &self.scalars.iter().copied().fold(launch, Launch::value))?;
        Ok(())
    }

    /// How many times as fast two threads are, and how many times as long a tenfold grid takes. A shared machine
    /// changes its speed, so each ratio is of runs of like length that follow each other, and the median counts.
    fn scaling(&self) -> Result<[f64; 2]> {
        const ROUNDS: usize = 21;
        let mut ratios = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            let small = best(1, || (0..10).try_for_each(|_| self.emulate(1, 1)))? / 10.0;
            let (large, shared) = (best(1, || self.emulate(1, 10))?, best(1, || self.emulate(2, 10))?);
            ratios[0].push(large / shared);
            ratios[1].push(large / small);
        }
        Ok(ratios.map(|mut all| *all.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1))
    }

    fn remu(&self, run_asm: RunAsm) -> Result<()> {
        let object = Image::read(&self.object)?;
        let (code, mut buffers) = (&object.code().next().ok_or("no code")?.1.bytes, self.buffers.clone());
        let pointers = buffers.iter_mut().map(|buffer| buffer.as_mut_ptr() as u64);
        let arguments: Vec<u64> =
            pointers.chain(self.scalars.iter().map(|&scalar| scalar.into())).chain([0; 8]).collect();
        let ([gx, gy, gz], [lx, ly, lz]) = (self.grid, self.workgroup);
        // SAFETY: the kernel stays within these buffers, as our own checked run of it has shown.
        let status = unsafe { run_asm(code.as_ptr(), code.len() as u32, gx, gy, gz, lx, ly, lz, arguments.as_ptr()) };
        if status == 0 { Ok(()) } else { Err("remu failed".into()) }
    }

    /// The same kind and amount of arithmetic, in plain Rust.
    fn native(&self) {
        let (mut out, input) = (self.buffers[0].clone(), black_box(&self.buffers[1]));
        if let Some(&rounds) = self.scalars.first() {
            out.copy_from_slice(input);
            for round in 0..rounds {
                for x in &mut out {
                    *x = (*x ^ *x >> 16).wrapping_mul(0x7feb_352d);
                    *x = (*x ^ *x >> 15).wrapping_mul(0x846c_a68b);
                    *x = (*x ^ *x >> 16).wrapping_add(round);
                }
            }
        } else if let Some(other) = self.buffers.get(2) {
            for (row, left) in out.chunks_mut(256).zip(input.chunks(256)) {
                for (&a, right) in left.iter().zip(other.chunks(256)) {
                    for (sum, &b) in row.iter_mut().zip(right) {
                        *sum = (f32::from_bits(*sum) + f32::from_bits(a) * f32::from_bits(b)).to_bits();
                    }
                }
            }
        } else {
            out.resize(self.grid[0] as usize * 256, 0);
            for (sums, group) in out.chunks_mut(256).zip(input.chunks(256).cycle()) {
                let twice = [group, group].concat();
                for step in 0..64 {
                    sums.iter_mut().zip(&twice[step..]).for_each(|(sum, &value)| *sum = sum.wrapping_add(value));
                }
            }
        }
        black_box(out);
    }
}

fn main() -> Result<()> {
    let data = PathBuf::from(std::env::var_os("WAVEPROOF_DATA").ok_or("set WAVEPROOF_DATA")?);
    let path = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    // SAFETY: the user vouches for the library.
    let library = path.map(|path| unsafe { libloading::Library::new(path) }).transpose()?;
    // SAFETY: that is the signature of remu's one function.
    let run_asm = library
        .as_ref()
        .map(|library| unsafe { library.get::<RunAsm>(b"run_asm").map(|symbol| *symbol) })
        .transpose()?;
    let kernel = assemble(Arch::Rdna3, "v_add_f32 v1, v0, v0\ns_endpgm")?;
    let one_wave = || {
        Device::new().launch(
            &Kernel::from_code(Arch::Rdna3, &kernel, &RawKernel::default()),
            &Launch::new([1; 3], [32, 1, 1]),
        )?;
        Ok(())
    };
    println!("one wave: {:.2} ms the first time, then {:.3} ms", best(1, one_wave)?, best(20, one_wave)?);
    let [smallest, idle] = smallest_command()?;
    println!("one wave by the command: {smallest:.1} ms, and `--version`: {idle:.1} ms");
    println!(
        "| Kernel | Native | Library | Command | remu | remu / library | remu / command | Two threads | Grid x 10 \
         | Sanitized / library | AVX2 / library |"
    );
    let mut means = [1.0; 2];
    for name in ["matmul256_tinygrad", "matmul256_naive", "hash_loop", "lds_reduce"] {
        let case = Case::read(&data.join("vectors/bench").join(name))?;
        let native = best(5, || {
            case.native();
            Ok(())
        })?;
        let (one, command) = (best(15, || case.emulate(1, 1))?, best(15, || command(&case.folder, RUN))?);
        let sanitized = best(15, || case.launch(1, |launch| launch.sanitize(true)))? / one;
        let narrower = best(15, || case.launch(1, |launch| launch.threads(1).executor(Executor::Avx2)))? / one;
        let [two, tenfold] = case.scaling()?;
        let remu = run_asm.map_or(Ok(f64::NAN), |run_asm| best(2, || case.remu(run_asm)))?;
        let ratios = [remu / one, remu / command];
        means = [0, 1].map(|index| means[index] * ratios[index].powf(0.25));
        print!("| `{name}` | {native:.1} ms | {one:.1} ms | {command:.1} ms | {remu:.0} ms ");
        println!("| {:.0} | {:.0} | {two:.2} | {tenfold:.1} | {sanitized:.1} | {narrower:.2} |", ratios[0], ratios[1]);
    }
    println!("geometric means: {:.0} and {:.0}", means[0], means[1]);
    Ok(())
}
