//! The report in a real browser. `browser.js` types and clicks, and writes down what it sees.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::ends_with;
use crate::report::{COMMENT, FILE, folder, write_report};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --window-size=1280,800 --virtual-time-budget=60000 --dump-dom";

#[needs::executable("chromium")]
#[test]
fn the_report_works_in_chromium() {
    let folder = folder();
    let (page, driven) = (write_report(folder.path()), folder.path().join("driven.html"));
    std::fs::write(&driven, format!("{page}<script>{}</script>", include_str!("browser.js"))).unwrap();

    let mut command = Command::new("chromium");
    command.args(FLAGS.split_whitespace()).arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
    // Chromium does not start as root with its sandbox.
    command.args((driven.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    let dom = ends_with(0, command.arg(format!("file://{}", driven.display())));
    let (_, seen) = dom.rsplit_once(r#"<script id="seen" type="application/json">"#).expect("the script did not end");
    let seen: Value = serde_json::from_str(seen.split('<').next().unwrap()).unwrap();
    let has = |key: &str, text: &str| assert!(seen[key].as_str().unwrap().contains(text), "{text}\n{}", seen[key]);

    assert_eq!(seen["problems"], json!([]));
    assert_eq!(seen["found"], json!(["v_add_f32"]));
    // VOP2 as the manual draws it, with the widths that the browser gave the fields.
    assert_eq!(seen["diagram"], json!([["0", 1], ["opcode = 3", 6], ["dst", 8], ["src1", 8], ["src0", 9]]));
    has("instruction", "fadd %0, %1");
    has("instruction", "The manual's pseudocode");
    has("erratum", "RDNA4 gives 48 and clears the rest");
    has("difference", "An input that shows it");
    has("right", "proved");
    has("wrong", "refuted");
    has("wrong", "input, with --mode");
    has("wrong", &FILE.replace('\u{1}', "\\u{1}"));
    has("wrong", &COMMENT.replace('\u{1b}', "\\u{1b}").replace('\u{202e}', "\\u{202e}"));
    has("lost", "nothing at that address");
}
