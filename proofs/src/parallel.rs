//! Spreads independent pieces of work over threads.

use std::sync::atomic::{AtomicUsize, Ordering};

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
    let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let one = || {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let result = each(index, items.get(index)?).inspect_err(|_| next.store(items.len(), Ordering::Relaxed));
        progress(done.fetch_add(1, Ordering::Relaxed) + 1, items.len());
        Some((index, result))
    };
    let work = || Vec::from_iter(std::iter::from_fn(one));
    let mut results = std::thread::scope(|scope| {
        // If no more threads can be had, fewer do the work.
        let spawn = |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let threads: Vec<_> = (1..jobs.min(items.len())).map_while(spawn).collect();
        let mut results = work();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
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
