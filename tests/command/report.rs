//! What `report` writes, and that a user's text stays text there and in JUnit's XML.

mod pages;

use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{ends_with, waveproof};

pub(crate) const FILE: &str = "<img src=x onerror=alert(1)>]]>&amp;\"'\u{1}\t\n{script}é.rules";
pub(crate) const COMMENT: &str = "// </script><script>document.title='ran'</script><!-- ]]> \u{1b}[31m\u{202e} {data}";

/// A folder with a right rule, a wrong one and one for another target, in a file whose name and text look like markup.
pub(crate) fn folder() -> TempDir {
    let (folder, swap) =
        (TempDir::new().unwrap(), |op| format!("s_{op}_u32 %d, %a, %b\n=>\ns_{op}_u32 %d, %b, %a\n}}"));
    let (add, sub) = (swap("add"), swap("sub"));
    let rules = format!(
        "rule __proto__ {{\ntag mine\n{add}\n\n{COMMENT}\nrule wrong {{\ntag mine </script><b>\nassume %a < 9\n{sub} // end\n\
         rule elsewhere for cdna3 {{\ntag mine\n{add}\n"
    );
    std::fs::write(folder.path().join(FILE), rules).unwrap();
    folder
}

pub(crate) fn write_report(folder: &Path) -> String {
    let mut command = waveproof(folder, &["report", FILE, "--out", "out", "--arch", "rdna3,rdna4", "--no-cache"]);
    ends_with(1, command.args(["mine", "v_add_f32", "s_getpc_b64"].map(|text| format!("--only={text}"))));
    std::fs::read_to_string(folder.join("out/index.html")).unwrap()
}

/// A report without rules.
pub(crate) fn report(flags: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    ends_with(0, waveproof(folder.path(), &["report", "--out", "a/b", "--no-rules"]).args(flags));
    std::fs::read_to_string(folder.path().join("a/b/index.html")).unwrap()
}

/// The report of every instruction of every architecture.
pub(crate) static WHOLE: LazyLock<String> = LazyLock::new(|| report(&["--no-diffs"]));

/// The items of a list, which may be missing.
fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// The page's document, up to the first thing that a browser could take for a tag.
fn data(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"type="application/json">"#).unwrap();
    serde_json::from_str(rest.split('<').next().unwrap()).unwrap()
}

#[test]
fn verdicts_differences_and_a_users_text_arrive_whole() {
    let page = write_report(folder().path());
    assert_eq!(page.matches("</script>").count(), 2);
    assert!(!["http:", "https:", "url(", "innerHTML"].iter().any(|text| page.contains(text)));
    let data = data(&page);
    let [right, wrong, elsewhere] = [0, 1, 2].map(|index| &data["rules"][index]);
    assert_eq!((&right["results"][0]["badge"][0], &elsewhere["results"]), (&json!("proved"), &json!([])));
    assert_eq!((&wrong["file"], &wrong["results"][0]["badge"][0]), (&json!(FILE), &json!("refuted")));
    let source = wrong["source"].as_str().unwrap();
    assert!(source.starts_with(COMMENT) && source.ends_with("} // end"), "{source}");
    let findings = data["comparisons"][0]["findings"].as_array().unwrap();
    // RDNA4 has other VOP2 opcodes, in the same fields.
    assert!(!findings.iter().any(|one| one["text"] == "the fields of vop2"), "{findings:?}");
    let changed: Vec<_> = findings.iter().filter(|one| one["kind"] == "changed").map(|one| &one["name"]).collect();
    assert!(changed.contains(&&json!("s_getpc_b64")) && !changed.contains(&&json!("v_add_f32")), "{changed:?}");
}

#[test]
fn a_difference_has_both_sides_whatever_is_listed() {
    for (archs, listed) in
        [("--arch=rdna3,rdna4", [0, 6].as_slice()), ("--arch=cdna3,rdna4", &[6, 0]), ("--arch=rdna4", &[6])]
    {
        let data = data(&report(&[archs, "--diff", "rdna3", "rdna4", "--only=v_min_num"]));
        assert_eq!(Vec::from_iter(list(&data["archs"]).iter().map(|arch| list(&arch["opcodes"]).len())), listed);
        let all = list(&data["archs"]).iter().chain(list(&data["unlisted"])).flat_map(|arch| list(&arch["opcodes"]));
        let place = |it: &Value| json!([it["arch"], it["name"], format!("{} {}", text(&it["format"]), it["opcode"])]);
        let (places, findings) = (Vec::from_iter(all.map(place)), list(&data["comparisons"][0]["findings"]));
        let renamed = Vec::from_iter(findings.iter().filter(|it| it["kind"] == "renamed"));
        // Three widths in VOP3, and two of them in VOP2.
        assert_eq!(renamed.len(), 5);
        for it in renamed {
            let sides = [json!(["rdna3", it["name"], it["from"]]), json!(["rdna4", it["new_name"], it["to"]])];
            assert!(sides.iter().all(|side| places.contains(side)), "{it}");
        }
    }
}

#[test]
fn a_second_half_is_shown_in_a_pair_that_assembles() {
    let folder = TempDir::new().unwrap();
    let shown = ends_with(0, &mut waveproof(folder.path(), &["show", "v_dual_and_b32", "--arch=rdna3", "--json"]));
    let shown = &serde_json::from_str::<Value>(&shown).unwrap()["instructions"][0];
    let (example, encoding) = (shown["example"].as_str().unwrap(), shown["encoding"].to_string());
    assert!(example.contains(":: v_dual_and_b32") && encoding.contains("[21:17] opcode_y"), "{shown}");
    std::fs::write(folder.path().join("pair.s"), example).unwrap();
    ends_with(0, &mut waveproof(folder.path(), &["asm", "pair.s", "--arch=rdna3", "--hex"]));
}

#[test]
fn a_refused_run_leaves_the_earlier_report() {
    let folder = folder();
    std::fs::create_dir(folder.path().join("out")).unwrap();
    let earlier = "<title>waveproof report</title>";
    std::fs::write(folder.path().join("out/index.html"), earlier).unwrap();
    std::fs::write(folder.path().join("bad.rules"), "rule bad {\nnonsense\n=>\ns_nop 0\n}").unwrap();
    for (args, message) in [
        (&["--out=out", "bad.rules", "--only=bad"][..], "bad.rules:2"),
        (&["--out=out", "--only=no_such_name"], "no instruction or rule matches --only"),
        (&["--out=out", FILE, "--only=v_add_f32"], "no rule matches --only"),
        (&["--out=out", FILE, "--only=elsewhere"], "no rule applies"),
        (&["--out=out", "--diff", "rdna3", "missing"], "`missing` is no folder"),
        (&["--out=bad.rules", "--only=v_add_f32"], "cannot make the folder bad.rules"),
    ] {
        let output = waveproof(folder.path(), &["report", "--arch=rdna3", "--no-cache"]).args(args).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(message), "{args:?}: {output:?}");
        assert_eq!(std::fs::read_to_string(folder.path().join("out/index.html")).unwrap(), earlier);
    }
}

#[test]
fn junit_keeps_a_users_text() {
    let folder = folder();
    ends_with(1, &mut waveproof(folder.path(), &["prove", FILE, "--arch=rdna3", "--no-cache", "--junit=out.xml"]));
    let xml = std::fs::read_to_string(folder.path().join("out.xml")).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    // XML has no way to hold U+0001, and an attribute takes no tab or line break.
    let kept = FILE.replace(['\u{1}', '\t'], "").replace('\n', " ");
    assert_eq!(failure.parent().unwrap().attribute("file"), Some(&*kept));
    assert!(failure.text().unwrap().contains("s_sub_u32"), "{xml}");
}
