//! Generates a method for each instruction in the snapshots, and a call of each for the tests.

#[cfg(feature = "amd")]
mod amd;
#[cfg(feature = "amd")]
mod calls;

/// A file in `OUT_DIR`, and its text.
#[cfg(feature = "amd")]
type File = (String, String);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build");
    #[cfg(feature = "amd")]
    for (name, text) in amd::generate() {
        std::fs::write(std::path::Path::new(&std::env::var("OUT_DIR")?).join(name), text)?;
    }
    Ok(())
}
