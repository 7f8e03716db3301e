//! Tests of the manual readers: on made-up manuals, and on AMD's when `WAVEPROOF_DATA` names a folder that has them.

mod accounting;
mod data;
mod markdown;
mod pdf;
mod real_manuals;
mod tables;
mod typesetter;

use waveproof_spec_extract::manual::CodeLine;

fn texts(lines: &[CodeLine]) -> Vec<&str> {
    lines.iter().map(|line| line.text.as_str()).collect()
}
