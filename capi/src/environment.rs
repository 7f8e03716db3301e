//! The settings of a launch that a program has no way to give, from the environment.

use waveproof::emulator::Launch;

fn setting(variable: &str) -> Result<Option<u64>, String> {
    let Some(text) = std::env::var_os(variable).filter(|text| !text.is_empty()) else { return Ok(None) };
    let text = text.to_string_lossy();
    text.trim().parse().map(Some).map_err(|_| format!("{variable} must be a whole number, not `{text}`"))
}

/// A launch with what `WAVEPROOF_THREADS`, `WAVEPROOF_BUDGET`, `WAVEPROOF_SEED` and `WAVEPROOF_SANITIZE` say. It shows
/// its progress if it takes long.
pub fn with_environment(launch: Launch) -> Result<Launch, String> {
    let launch = setting("WAVEPROOF_THREADS")?.into_iter().fold(launch, |launch, count| launch.threads(count as usize));
    let launch = setting("WAVEPROOF_BUDGET")?.into_iter().filter(|&budget| budget > 0).fold(launch, Launch::budget);
    let launch = setting("WAVEPROOF_SEED")?.into_iter().fold(launch, Launch::seed);
    Ok(launch.sanitize(setting("WAVEPROOF_SANITIZE")?.is_some_and(|level| level > 0)).show_progress("WAVEPROOF_BUDGET"))
}
