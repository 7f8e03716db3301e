//! The report in a real browser.

mod chromium;

use serde_json::{Value, json};
use waveproof::Arch;
use waveproof_semantics::isa::{Format, Opcode, Variant};

use self::chromium::Chromium;
use crate::report::{COMMENT, FILE, WHOLE, folder, report, write_report};

const EVERY_PAGE: &str = include_str!("browser/pages.js");

/// Waits until the page of an instruction or a difference is open.
#[track_caller]
fn until_open(browser: &mut Chromium, title: &str) {
    browser.until(&format!("document.title === '{title} · waveproof'"));
}

fn search(browser: &mut Chromium, words: &str) {
    browser.press("/");
    browser.until("document.activeElement.id === 'search'");
    browser.write(words);
}

#[needs::executable("chromium")]
#[test]
fn the_report_works_in_chromium() {
    let mut browser = Chromium::open(&write_report(folder().path()), "");
    let seen = browser.get(include_str!("browser/tour.js"));
    let has = |key: &str, text: &str| assert!(seen[key].as_str().unwrap().contains(text), "{text}\n{}", seen[key]);

    assert_eq!(browser.get(EVERY_PAGE), json!([]));
    assert_eq!((&seen["markup"], &browser.problems[..]), (&json!([0, 2]), &[][..]));
    assert_eq!(seen["found"], json!(["v_add_f32"]));
    // VOP2 as the manual draws it, with the widths that the browser gave the fields.
    assert_eq!(seen["diagram"], json!([["0", 1], ["opcode = 3", 6], ["dst", 8], ["src1", 8], ["src0", 9]]));
    has("instruction", "fadd %0, %1");
    has("instruction", "The manual's pseudocode");
    has("instruction", "neg (src0, src1; only with dpp16)");
    has("erratum", "RDNA4 gives 48 and clears the rest");
    has("difference", "An input that shows it");
    has("right", "proved");
    has("wrong", "refuted");
    has("wrong", "input, with --mode");
    has("wrong", &FILE.replace('\u{1}', "\\u{1}"));
    has("wrong", &COMMENT.replace('\u{1b}', "\\u{1b}").replace('\u{202e}', "\\u{202e}"));
    has("lost", "nothing at that address");
}

/// The suffixes that pick an opcode in LLVM's syntax.
fn suffixes(opcode: &Opcode) -> Vec<&'static str> {
    let (is_short, has) = (opcode.format.is_short_vector(), |variant| opcode.variants.contains(&variant));
    let all = [
        ("", is_short || opcode.twin.is_none()),
        ("_e32", is_short),
        ("_e64", opcode.format.is_vop3()),
        ("_dpp", has(Variant::Dpp16) && (is_short || opcode.twin.is_none())),
        ("_e64_dpp", has(Variant::Dpp16) && !is_short),
        ("_sdwa", has(Variant::Sdwa)),
    ];
    all.into_iter().filter_map(|(suffix, applies)| applies.then_some(suffix)).collect()
}

#[needs::executable("chromium")]
#[test]
fn every_page_is_whole_and_is_found_first_by_each_of_its_names() {
    let mut browser = Chromium::open(&WHOLE, "");
    assert_eq!(browser.get(EVERY_PAGE), json!([]));
    for (index, &arch) in Arch::ALL.iter().enumerate() {
        let mut wanted = Vec::new();
        let isa = waveproof_snapshots::isa(arch);
        // No suffix tells the two forms of half a pair apart, and the shorter comes first.
        let is_second = |id| isa.opcode(id).format == Format::Vopd3 && isa.other_dual(id).is_some();
        for (_, opcode) in isa.opcodes().filter(|&(id, _)| !is_second(id)) {
            for name in [&opcode.name].into_iter().chain(&opcode.llvm_name).chain(&opcode.aliases) {
                let page = format!("{}.{}", opcode.name, opcode.format);
                wanted.extend(suffixes(opcode).iter().map(|suffix| json!([format!("{name}{suffix}"), page])));
            }
        }
        let items = format!("SECTIONS[0].groups[{index}].items");
        let missed = format!("{}.filter(([name, id]) => matches({items}, name)[0]?.id !== id)", Value::from(wanted));
        assert_eq!(browser.get(&missed), json!([]), "{arch}");

        // The overview, the badges and the search all mean the same by "erratum".
        let semantics = waveproof_snapshots::semantics(arch);
        let count = semantics.isa().opcodes().filter(|&(id, _)| !semantics.reliance(id).errata.is_empty()).count();
        let counts = format!(
            "[matches({items}, 'erratum').length, {items}.filter((item) => item.badge[0] === 'erratum').length,
              ...[...document.querySelectorAll('th')].filter((th) => /erratum/.test(th.textContent))
                .map((th) => Number(th.closest('table').rows[{index} + 1].cells[th.cellIndex].textContent))]"
        );
        assert_eq!(browser.get(&counts), json!([count, count, count]), "{arch}");
    }
    assert_eq!(browser.problems, [] as [Value; 0]);
}

#[needs::executable("chromium")]
#[test]
fn a_renamed_instruction_shows_both_sides_and_its_new_meaning() {
    let page = report(&["--arch=rdna3,rdna4", "--only=v_min_num_f32", "--diff-timeout=60"]);
    let mut browser = Chromium::open(&page, "#differences");
    assert_eq!(browser.get(EVERY_PAGE), json!([]));
    search(&mut browser, "v_min_f32");
    browser.press("Enter");
    until_open(&mut browser, "v_min_f32 → v_min_num_f32 · rdna3 → rdna4");
    assert_eq!(browser.get("location.hash"), "#differences/rdna3..rdna4/renamed.v_min_f32.vop2-15");
    assert_eq!(
        browser.get("[...document.querySelectorAll('h1 .badge, main h2, #list [aria-current] .badge')].map((it) => it.textContent)"),
        json!(["meaning changed", "meaning changed", "An input that shows it", "v_min_f32 on rdna3", "v_min_num_f32 on rdna4"])
    );
}

#[needs::executable("chromium")]
#[test]
fn keys_history_windows_and_paper_work() {
    let mut browser =
        Chromium::open(&report(&["--arch=rdna3,rdna4", "--only=v_div", "--no-diffs"]), "#instructions/rdna4");
    let controls = "['search', 'group', 'count'].map((id) => document.getElementById(id).value.split(' of')[0]).join()";
    let in_page = "document.activeElement.tagName === 'MAIN'";

    // Enter opens the first match, and the keys then work in it, also if it was open already.
    for _ in 0..2 {
        search(&mut browser, "div_scale");
        browser.press("Enter");
        until_open(&mut browser, "v_div_scale_f32 · rdna4");
        browser.until(in_page);
    }
    browser.press("PageDown");
    browser.until("document.querySelector('main').scrollTop > 400");
    // Tab passes the whole list in one step, and the arrows go through it.
    browser.press("/");
    (0..2).for_each(|_| browser.press("Tab"));
    assert_eq!(browser.get("document.querySelector('main').contains(document.activeElement)"), true);
    for key in ["/", "ArrowDown", "ArrowDown", "Enter"] {
        browser.press(key);
    }
    until_open(&mut browser, "v_div_scale_f64 · rdna4");

    browser.reload();
    assert_eq!((browser.get(controls), browser.get(in_page)), (json!("div_scale,rdna4,2"), json!(true)));
    // Another section starts without a search, and Back brings it again.
    browser.get("location.hash = '#errata'");
    browser.until("document.getElementById('search').value === ''");
    browser.reload();
    assert_eq!(browser.get("document.getElementById('group').value"), "rdna4");
    browser.get("history.back()");
    until_open(&mut browser, "v_div_scale_f64 · rdna4");
    assert_eq!(browser.get(controls), "div_scale,rdna4,2");

    // Two dwords take four rows where 32 bits do not fit side by side, as beside the list in a middling window.
    for (width, rows) in [(400, 4), (1280, 2), (920, 4)] {
        browser.resize(width, 800);
        browser.until(&format!(
            "[...document.querySelectorAll('details[open] .row')].filter((it) => it.offsetWidth).length === {rows}"
        ));
    }
    // A narrow window shows the list again for a search.
    browser.resize(400, 800);
    search(&mut browser, "fixup_f64");
    browser.press("Enter");
    until_open(&mut browser, "v_div_fixup_f64 · rdna4");

    // The first sheet cannot hold it all. Chromium refuses to print a sheet that is not there.
    browser.call("Page.printToPDF", json!({"pageRanges": "3"}));
    browser.call("Emulation.setEmulatedMedia", json!({"media": "print"}));
    let is_cut = "(it) => it.scrollHeight > it.clientHeight + 1 || it.scrollWidth > it.clientWidth + 1";
    assert_eq!(browser.get(&format!("[...document.querySelectorAll('main, pre')].some({is_cut})")), false);
    assert_eq!(browser.problems, [] as [Value; 0]);
}
