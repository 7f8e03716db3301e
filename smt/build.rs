//! Links the Z3 that `scripts/setup` installed, if it is there. Otherwise the linker finds the system's.

use std::env;
use std::path::PathBuf;

/// `scripts/setup` reads this line.
const PINNED: &str = "5.5.0.0";

fn folder() -> Option<PathBuf> {
    let variable = |name: &str| {
        println!("cargo:rerun-if-env-changed={name}");
        env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    };
    variable("WAVEPROOF_Z3_DIR").or_else(|| {
        let data = variable("XDG_DATA_HOME").or_else(|| Some(variable("HOME")?.join(".local/share")))?;
        Some(data.join("waveproof").join(format!("z3-{PINNED}")))
    })
}

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_VENDORED").is_some() || env::var_os("CARGO_FEATURE_GH_RELEASE").is_some() {
        return;
    }
    let Some(folder) = folder() else { return };
    // Cargo runs a script on every build if a watched path is missing, so watch an empty folder instead.
    if std::fs::create_dir_all(&folder).is_ok() {
        println!("cargo:rerun-if-changed={}", folder.display());
    }
    if ["libz3.so", "libz3.dylib"].iter().any(|name| folder.join(name).exists()) {
        let folder = folder.display();
        println!("cargo:rustc-link-search=native={folder}");
        println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
        println!("cargo:dir={folder}");
    } else {
        println!("cargo:warning=using the system's Z3; scripts/setup installs version {PINNED} without root");
    }
}
