//! Shares a batch among the CPU's threads. The batch is cut into *chunks* of about 50 ms, with a
//! report of progress after each. A chunk is cut into *parts*, which the threads take.

use super::CpuKernel;
use super::bundle::SEATS;
use super::kernel::Permutation;
use crate::Result;
use crate::batch::{Items, MOST_FOLDS, Meter, Output, Request, Task};
use crate::pace::{Pacer, USUAL_TIME};
use crate::tip5::DIGEST;
use std::ops::Range;
use web_time::Instant;

/// The fewest permutations that are worth handing to a thread that is already awake.
const GRAIN: u64 = 16;
/// The fewest permutations that are worth waking other threads for.
const LEAST_SHARED: u64 = 384;
/// The parts that each thread should get, so that none waits long for the slowest.
const PARTS_PER_THREAD: usize = 8;

/// How many threads are worth using for this many permutations.
pub(crate) fn threads_for(permutations: u64) -> usize {
    match permutations < LEAST_SHARED {
        true => 1,
        false => rayon::current_num_threads().min((permutations / GRAIN) as usize),
    }
}

/// The most levels to build above these items. One thread builds a whole subtree, so more would
/// leave threads idle.
pub(crate) fn most_folds(request: &Request<'_>) -> u32 {
    let count = request.range.len();
    let cost = request.cost_of(&request.range) + count as u64;
    match threads_for(cost) {
        1 => MOST_FOLDS,
        threads => (count / threads).max(1).ilog2().min(MOST_FOLDS),
    }
}

/// Hashes a batch in chunks, and reports its progress after each.
pub(crate) fn run(
    kernel: CpuKernel,
    request: &Request<'_>,
    mut output: Output<'_>,
    meter: &mut Meter<'_>,
) -> Result<()> {
    let params = match request.task {
        Task::Nonce(puzzle) => puzzle.params(),
        _ => request.params,
    };
    let permutation = Permutation::new(kernel, params);
    let threads = rayon::current_num_threads();
    let mut pacer = Pacer {
        size: (threads as u64) << 14,
    };
    let mut start = request.range.start;
    while start < request.range.end {
        let range = start..start + request.most_within(start, pacer.size, threads * SEATS);
        let cost = request.cost_of(&range);
        let began = Instant::now();
        let sharing = Sharing {
            request,
            permutation: &permutation,
            part: part_size(range.len(), cost, request.folds),
        };
        sharing.share(range.clone(), output.take_front(range.len()));
        pacer.record(cost, began.elapsed(), USUAL_TIME);
        meter.advance(cost)?;
        start = range.end;
    }
    Ok(())
}

/// How many of a chunk's `count` items a thread takes at once. They make whole subtrees, and full
/// bundles if there are enough items.
fn part_size(count: usize, cost: u64, folds: u32) -> usize {
    let threads = threads_for(cost);
    if threads == 1 {
        return count;
    }
    let parts = (threads * PARTS_PER_THREAD).min((cost / GRAIN) as usize);
    let size = match count >= threads * SEATS {
        true => count.div_ceil(parts).next_multiple_of(SEATS),
        false => count.div_ceil(threads),
    };
    size.next_multiple_of(1 << folds)
}

/// One chunk of a request, as it is shared among the threads.
struct Sharing<'a> {
    request: &'a Request<'a>,
    permutation: &'a Permutation,
    /// The number of items in a part.
    part: usize,
}

impl Sharing<'_> {
    /// Hashes a range by splitting it in halves, which run in parallel, until each is one part.
    fn share(&self, range: Range<usize>, mut output: Output<'_>) {
        let middle = range.start + range.len().div_ceil(self.part) / 2 * self.part;
        if middle == range.start {
            return self.hash(range, output);
        }
        let front = output.take_front(middle - range.start);
        rayon::join(
            || self.share(range.start..middle, front),
            || self.share(middle..range.end, output),
        );
    }

    /// Hashes one part on this thread, with the levels above it. Levels that the output does not
    /// keep go to scratch memory.
    fn hash(&self, range: Range<usize>, mut output: Output<'_>) {
        let Request {
            task, items, folds, ..
        } = *self.request;
        // Eight subtrees at a time fill a bundle at every level, and stay in the cache.
        let most = if folds == 0 {
            range.len()
        } else {
            SEATS << folds
        };
        let unkept = (0..output.lowest).map(|height| (most.min(range.len()) >> height) * DIGEST);
        let mut scratch = vec![0; unkept.sum()];
        for start in range.clone().step_by(most) {
            let subtrees = start..range.end.min(start + most);
            let kept = output.take_front(subtrees.len());
            let mut spare = &mut scratch[..];
            let unkept = (0..kept.lowest).map(|height| {
                let words = (subtrees.len() >> height) * DIGEST;
                spare.split_off_mut(..words).unwrap_or_default()
            });
            let mut children: Option<&[u64]> = None;
            for level in unkept.chain(kept.levels) {
                match children.map(Items::pairs) {
                    None => self.permutation.hash(task, items, subtrees.clone(), level),
                    Some(pairs) => {
                        self.permutation
                            .hash(Task::Pair, &pairs, 0..pairs.count(), level);
                    }
                }
                children = Some(level);
            }
        }
    }
}
