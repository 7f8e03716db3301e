//! The libFuzzer program. `FUZZ_TARGET` names the target, and `FUZZ_FOLDER` has its `corpus` and what is `found`.

#![no_main]

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use waveproof_fuzz::{TARGETS, Target};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| std::env::var_os("FUZZ_FOLDER").expect("a folder").into());
static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("a target");
    TARGETS.iter().find(|target| target.name == name).expect("the name of a target")
});
/// The place and the message of the last panic.
static PANIC: Mutex<(String, String)> = Mutex::new((String::new(), String::new()));

fn start() {
    for (number, seed) in (TARGET.seeds)().into_iter().enumerate() {
        std::fs::write(FOLDER.join(format!("corpus/seed-{number}")), seed).unwrap();
    }
    // libFuzzer would stop at the first panic, and so find one fault a build.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|at| format!("{}-{}", at.file().replace('/', "-"), at.line()));
        *PANIC.lock().unwrap() = (place.unwrap_or_default(), panic.to_string());
    }));
}

/// Keeps the shortest input for each place that panics.
fn keep(input: &[u8]) {
    let (place, message) = PANIC.lock().unwrap().clone();
    let path = FOLDER.join(format!("found/panic-{place}"));
    if !path.metadata().is_ok_and(|known| known.len() <= input.len() as u64) {
        eprintln!("{}: {message}", path.display());
        std::fs::write(path, input).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    if std::panic::catch_unwind(|| (TARGET.run)(input)).is_err() {
        keep(input);
    }
});
