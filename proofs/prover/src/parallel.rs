//! Spreads independent pieces of work over threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use rayon::iter::{ParallelBridge, ParallelIterator};
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

/// A goal's graph is walked by recursion in places.
const STACK_BYTES: usize = 16 << 20;

/// Maps items on up to `jobs` threads, and keeps their order. After an error no further item is begun, and the earliest
/// error is the result. `progress` hears how many items are done, and of how many.
pub fn map<T: Sync, R: Send, E: Send>(
    items: &[T],
    jobs: usize,
    progress: &(dyn Fn(usize, usize) + Sync),
    each: impl Fn(usize, &T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let (failed, done) = (AtomicBool::new(false), AtomicUsize::new(0));
    let pending = || items.iter().enumerate().take_while(|_| !failed.load(Ordering::Relaxed));
    let one = |(index, item)| {
        let result = each(index, item).inspect_err(|_| failed.store(true, Ordering::Relaxed));
        progress(done.fetch_add(1, Ordering::Relaxed) + 1, items.len());
        (index, result)
    };
    // A bridge begins the items in their order, so that a deadline cuts off the last ones.
    let together = |pool: &ThreadPool| pool.install(|| pending().par_bridge().map(one).collect());
    let threads = jobs.min(items.len());
    let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES));
    let results = pool.and_then(|pool| pool.build_scoped(ThreadBuilder::run, together).ok());
    let mut results: Vec<_> = results.unwrap_or_else(|| pending().map(one).collect());
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_their_order_and_the_earliest_error_wins() {
        let numbers = Vec::from_iter(0..500);
        let doubled = map(&numbers, 4, &|_, _| {}, |index, number| Ok::<_, ()>(index + number));
        assert_eq!(doubled, Ok(Vec::from_iter((0..1000).step_by(2))));
        let failed = map(&numbers, 4, &|_, _| {}, |_, &number| if number < 77 { Ok(()) } else { Err(number) });
        assert_eq!(failed, Err(77));
    }
}
