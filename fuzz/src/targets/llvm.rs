//! LLVM IR, CHECK lines, MIR and lists of known differences. Each becomes a question, which the prover gets no time for.

use std::sync::LazyLock;
use std::time::Duration;

use waveproof_llvm::{Compiled, Error, Options, Review, Source, compare_checks, compare_mir, compare_output};
use waveproof_prover::Prover;
use waveproof_semantics::Arch;

use super::{file, taken, text};
use crate::Target;

pub(super) const IR: Target = Target { name: "llvm-ir", seeds: functions, run: review_ir };
pub(super) const MIR: Target = Target { name: "mir", seeds: machine_functions, run: review_mir };

fn options() -> Options<'static> {
    static PROVER: LazyLock<Prover> = LazyLock::new(|| {
        let mut prover = Prover::default();
        (prover.rungs, prover.timeout, prover.explain) = (Vec::new(), Duration::ZERO, false);
        prover
    });
    let mut options = Options::new(&PROVER);
    options.arch = Some(Arch::ALL[0]);
    options
}

fn source(text: &str) -> Source<'_> {
    Source { name: "file", text }
}

/// The same text serves as a list of known differences.
fn excused(review: Result<Review, Error>, text: &str) -> bool {
    taken(review).map(|mut review| taken(review.excuse(source(text)))).is_some()
}

fn functions() -> Vec<Vec<u8>> {
    let files = ["tests/llvm/ir/arithmetic.ll", "tests/llvm/ir/forms.ll", "docs/examples/findings.ll"].map(file);
    let single = files.iter().flat_map(|file| file.split("define ").skip(1)).map(|rest| format!("define {rest}"));
    single.chain(["docs/examples/mix.ll", "docs/examples/test.ll"].map(file)).map(String::into_bytes).collect()
}

/// Each input is read both as IR for two compilations, and as a test with CHECK lines.
fn review_ir(input: &[u8]) -> bool {
    let text = text(input);
    let name = text.split_once("define ").and_then(|(_, rest)| rest.split(['@', '(']).nth(1)).unwrap_or_default();
    let code = ["s_nop 0", "s_nop 1"].map(|line| format!("{name}:\n{line}\n"));
    let output =
        compare_output([0, 1].map(|side| Compiled::Text(source(&code[side]))), Some(source(&text)), &options());
    let changed = text.replacen(" v0", " v1", 1);
    let checks = compare_checks([source(&text), source(&changed)], &[], &options());
    excused(output, &text) | excused(checks, &text)
}

fn machine_functions() -> Vec<Vec<u8>> {
    ["docs/examples/mul24.mir", "tests/llvm/ir/forms.mir"].map(|path| file(path).into_bytes()).into()
}

fn review_mir(input: &[u8]) -> bool {
    let text = text(input);
    let changed = text.replacen("$vgpr0", "$vgpr1", 1);
    excused(compare_mir([source(&text), source(&changed)], &options()), &text)
}
