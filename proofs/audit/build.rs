//! Lets this package's programs find, when they run, the Z3 that `waveproof-smt` linked.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_WAVEPROOF_Z3_DIR") {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
