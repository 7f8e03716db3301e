//! Launch files, and the NumPy files that they name.

use std::sync::LazyLock;

use waveproof::launch::LaunchFile;
use waveproof_concrete_exec::{Kernel, Progress, RawKernel};
use waveproof_encoding::codec;
use waveproof_semantics::Arch;

use super::{taken, text};
use crate::Target;

pub(super) const LAUNCH: Target = Target { name: "launch", seeds, run };

/// What comes after it is the contents of every file that the launch file names.
const DIVIDER: u8 = 0;

fn seeds() -> Vec<Vec<u8>> {
    let array = |code: &str, order: &str| {
        let header = format!("{{'descr': '{code}', 'fortran_order': {order}, 'shape': (2, 1), }}\n");
        [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &[0x3f; 8]].concat()
    };
    let arguments = [
        (
            r#"{"kind": "buffer", "type": "f32", "input": "x.npy", "expected": "y.npy", "rtol": 1e-6}"#,
            array("<f4", "False"),
        ),
        (r#"{"kind": "buffer", "type": "i32", "bytes": 8.0, "expected": "y.npy"}"#, array(">i4", "True")),
        (
            r#"{"kind": "buffer", "type": "bf16", "expected": "y.bin", "atol": 0.5}, {"kind": "local", "bytes": 64}"#,
            vec![7; 4],
        ),
        (
            r#"{"kind": "scalar", "type": "f16", "value": [1.5, "inf", "0x7e01"]}, {"kind": "scalar", "type": "bool", "value": true}"#,
            vec![],
        ),
        (
            r#"{"kind": "struct", "packed": true, "fields": [{"kind": "scalar", "type": "i8", "value": -3}, {"kind": "buffer", "type": "u64", "bytes": 8}]}"#,
            vec![],
        ),
    ];
    let grids = [
        r#""version": 1, "kernel": "k", "grid": [4, 1]"#,
        r#""mcpu": "gfx1100", "work_items": [70], "dynamic_lds": 4, "stack_bytes": 8"#,
    ];
    let seed = |((arguments, data), grid): ((&str, Vec<u8>), &&str)| {
        [format!(r#"{{{grid}, "workgroup": [64], "args": [{arguments}]}}"#).as_bytes(), &[DIVIDER], &data].concat()
    };
    arguments.into_iter().zip(grids.iter().cycle()).map(seed).collect()
}

fn run(input: &[u8]) -> bool {
    static KERNEL: LazyLock<Kernel> = LazyLock::new(|| {
        let code = waveproof_program::assemble(codec(Arch::ALL[0]), "s_endpgm").expect("an instruction");
        Kernel::from_code(Arch::ALL[0], &code, &RawKernel::default())
    });
    let mut parts = input.splitn(2, |&byte| byte == DIVIDER);
    let (json, data) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let Some(file) = taken(LaunchFile::parse("file", &text(json))) else { return false };
    std::hint::black_box(file.unknown_keys().count());
    let Some(mut job) = taken(file.prepare_with(&|_| Ok(data.to_vec()))) else { return false };
    // The launch is planned, but a grid may be of any size, so it does not run.
    let progress = std::sync::Arc::new(Progress::default());
    progress.cancel();
    taken(job.device.launch(&KERNEL, &job.launch.clone().threads(1).progress(progress)));
    for check in job.check() {
        assert!(check.json()["matches"] == check.matches() && check.to_string().starts_with(&check.name));
    }
    true
}
