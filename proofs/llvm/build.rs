//! Generates the parser from `src/ll/grammar.lalrpop`, and lets this package's programs find, when they run, the Z3
//! that `waveproof-smt` linked.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_WAVEPROOF_Z3_DIR") {
        println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
    }
    lalrpop::Configuration::new().emit_rerun_directives(true).set_in_dir("src").process()
}
