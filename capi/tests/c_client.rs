//! Compiles `client.c` against the header, and runs it on the shared library.

use std::path::Path;
use std::process::Command;

use waveproof::Arch;
use waveproof::assembly::assemble;

/// Stores s13 to s15 and v0 through the first argument.
const IDS: &str = "s_load_b64 s[2:3], s[0:1], 0
    v_mov_b32 v2, s13 \n v_mov_b32 v3, s14 \n v_mov_b32 v4, s15 \n v_mov_b32 v5, v0 \n v_mov_b32 v1, 0
    global_store_b128 v1, v[2:5], s[2:3] \n s_endpgm";

fn mode_and_pc(load: &str, store: &str) -> String {
    format!(
        "s_getpc_b64 s[4:5] \n s_sub_u32 s4, s4, 8 \n s_subb_u32 s5, s5, 0 \n {load} s6, s[4:5], 0
        v_mov_b32 v2, 1 \n v_add_f32 v2, v2, v2 \n v_mov_b32 v3, s6 \n v_lshlrev_b32 v0, 3, v0
        {store} v0, v[2:3], s[0:1] \n s_endpgm"
    )
}

#[test]
fn a_c_program_runs_kernels_and_gets_errors() {
    let (folder, package) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let (client, test) = (folder.path().join("client"), std::env::current_exe().unwrap());
    // Cargo puts the library beside this test.
    let libraries = test.parent().unwrap().display();
    let compiled = Command::new("cc")
        .args(["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-I"])
        .args([package.join("include"), package.join("tests/client.c")])
        .args([format!("-L{libraries}"), format!("-Wl,-rpath,{libraries}"), "-lwaveproof_c".into(), "-o".into()])
        .arg(&client)
        .status();
    assert!(compiled.unwrap().success());

    let rdna = mode_and_pc("s_load_b32", "global_store_b64");
    let kernels = [
        (Arch::Rdna3, IDS),
        (Arch::Rdna3, &rdna),
        (Arch::Rdna4, &rdna),
        (Arch::Cdna4, &mode_and_pc("s_load_dword", "global_store_dwordx2")),
        (Arch::Cdna4, "again: s_branch again"),
    ];
    let mut command = Command::new(client);
    for (number, (arch, text)) in kernels.into_iter().enumerate() {
        let path = folder.path().join(number.to_string());
        std::fs::write(&path, assemble(arch, text).unwrap()).unwrap();
        command.arg(path);
    }
    let output = command.env_remove("LD_LIBRARY_PATH").env_remove("WAVEPROOF_THREADS").output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(stdout.trim(), env!("CARGO_PKG_VERSION"), "{stderr}");
    assert!(output.status.success() && stderr.starts_with("waveproof: there is no code\n"), "{stderr}");
}
