//! Long work without the GIL, which Ctrl-C can stop.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;

const POLL: Duration = Duration::from_millis(20);
const STACK_BYTES: usize = 16 << 20;

/// Works on another thread, while this one runs Python's signal handlers. If one raises, `cancel` must make the work
/// end soon; the exception is passed on once it has, so that nothing touches the caller's arrays afterwards.
pub(crate) fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send,
    cancel: impl FnOnce() + Send,
) -> PyResult<T> {
    attended(py, work, cancel, |_| Ok(()))
}

/// The same, where this thread also calls `attend` now and then, and once more at the end.
pub(crate) fn attended<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send,
    cancel: impl FnOnce() + Send,
    attend: impl Fn(Python<'_>) -> PyResult<()> + Sync,
) -> PyResult<T> {
    let result = py.detach(|| {
        thread::scope(|scope| {
            let (working, ended) = channel::<()>();
            let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
                let _working = working;
                waveproof_c::with_default_floats(work)
            })?;
            while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                if let Some(Err(exception)) = Python::try_attach(|py| py.check_signals().and_then(|()| attend(py))) {
                    cancel();
                    return Err(exception);
                }
            }
            Ok(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    });
    result.and_then(|result| attend(py).map(|()| result))
}
