//! Snapshot folders, as `diff` opens them: tables, definitions and helpers.

use waveproof_bifrost as bifrost;
use waveproof_encoding::Codec;
use waveproof_semantics::ir::Graph;
use waveproof_semantics::isa::{self, Variant};
use waveproof_semantics::lift::State;
use waveproof_semantics::{Library, Mode, Semantics, Target as Gpu};

use super::{for_gpu, manuals, on_a_gpu, taken};
use crate::Target;

pub(super) const SNAPSHOT: Target = Target { name: "snapshot", seeds, run };

/// What comes after it is the library. Without one, the built-in library serves.
const DIVIDER: char = '\0';

fn blocks(text: &str) -> impl Iterator<Item = &str> {
    text.rsplit("\n---\n").next().unwrap_or_default().split("\n\n")
}

/// Each has a format's first layout and one of its opcodes.
fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (place, gpu) in Gpu::all().enumerate().filter(|&(_, gpu)| gpu == gpu.arch().into()) {
        for (_, file) in waveproof_snapshots::files(gpu.arch()) {
            let (layouts, others): (Vec<_>, Vec<_>) = blocks(file).partition(|block| block.starts_with("layout"));
            for block in others.into_iter().filter(|block| block.len() < 1000).skip(place).step_by(23) {
                let block: Vec<_> = block.lines().filter(|line| !line.starts_with("  variants")).collect();
                seeds.push(for_gpu(place, format!("{}\n\n{}\n", layouts.first().unwrap_or(&""), block.join("\n"))));
            }
        }
    }
    let functions = waveproof_snapshots::library_files().iter().flat_map(|(_, file)| blocks(file));
    let functions = functions.filter(|block| block.len() < 600).step_by(9).map(|block| format!("{DIVIDER}{block}"));
    let entries = waveproof_snapshots::folder(bifrost::NAME).iter().flat_map(|(_, file)| blocks(file));
    let entries = entries.filter(|block| block.len() < 1500).step_by(17).map(str::to_owned);
    seeds.extend(functions.chain(entries).map(|text| for_gpu(0, text)));
    seeds
}

fn run(input: &[u8]) -> bool {
    let (gpu, input) = on_a_gpu(input);
    let text = String::from_utf8_lossy(input);
    let (tables, functions) = text.split_once(DIVIDER).map_or((&*text, None), |(first, rest)| (first, Some(rest)));
    if let Some(table) = taken(bifrost::text::parse([("fma.snap", tables)])).filter(|it| !it.entries().is_empty()) {
        manuals::use_table(&table);
        return true;
    }
    let codes = waveproof_snapshots::files(gpu.arch()).iter().filter(|(name, _)| *name == "codes.snap");
    let codes = codes.copied().filter(|_| !tables.starts_with("code"));
    let Some(isa) = taken(isa::text::parse(gpu.arch(), codes.chain([("vop3.snap", tables)]))) else { return false };
    let own = functions.and_then(|functions| taken(Library::parse([functions])));
    let semantics = Semantics::new(&isa, own.as_ref().unwrap_or(waveproof_snapshots::library()));
    let codec = Codec::new(&isa, gpu.wave());
    isa::text::render(&isa);
    for (id, _) in isa.opcodes().take(3) {
        semantics.reliance(id);
        let Some(instruction) = isa.specimen(id, Variant::Plain) else { continue };
        codec.print(&instruction);
        taken(codec.check(&instruction));
        let mut graph = Graph::new(gpu.wave());
        let mut state = State::with_mode(&mut graph, gpu.arch(), Mode::default());
        taken(semantics.lift(&mut graph, &mut state, &instruction));
    }
    true
}
