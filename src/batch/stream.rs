//! Streaming a batch through the GPU in chunks, so that copying and hashing overlap.

use super::settings::Meter;
use super::source::{Source, copy_out};
use super::work::{DIGEST, Task, Work};
use crate::gpu::pass::{Pass, Probe, Span, Stage, WORD, flag};
use crate::gpu::staging::{Chunk, Flight, MOST_PASSES, Slot};
use crate::kernel::program::{Program, Schedule};
use crate::{Error, Result};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use web_time::Instant;

/// The chunks under way: one being filled, one being hashed, and one between them.
const DEPTH: usize = 3;
/// The most words that an item absorbs in one pass. One thread does them all, so more would make
/// a submission long, and at seven rounds they are 13,000 of lavapipe's 65,535 loop iterations.
pub(super) const LONGEST: u64 = 1 << 14;
/// The most levels that a chunk builds above its digests.
const MOST_FOLDS: u32 = MOST_PASSES - 1;
/// The fewest items that time alone cuts a chunk to. They run side by side, so fewer end no sooner.
const FEWEST_ITEMS: usize = 1 << MOST_FOLDS;
/// How long a chunk may take. Metal and Windows end work that takes several times as long.
const CHUNK_TIME: Duration = Duration::from_millis(50);

/// Idle slots, kept because new buffers are slow to allocate and to touch.
#[derive(Debug, Default)]
pub(super) struct Pool(Mutex<Vec<Slot>>);

impl Pool {
    fn slots(&self) -> MutexGuard<'_, Vec<Slot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A compiled entry point, and how much it is known to do in `CHUNK_TIME`.
#[derive(Debug)]
pub(super) struct Paced {
    pub(super) stage: Stage,
    permutations: AtomicU64,
}

impl Paced {
    /// It starts with what even a software adapter ends soon.
    pub(super) fn new(stage: Stage) -> Self {
        let permutations = AtomicU64::new(1 << 14);
        Self {
            stage,
            permutations,
        }
    }
}

/// The pace after a chunk of `cost` took `elapsed`. A small chunk is mostly latency, so only a slow
/// one lowers it. It stays within eight times what has been seen to work.
fn next_pace(pace: u64, cost: u64, elapsed: Duration) -> u64 {
    let estimate = (cost as f64 * CHUNK_TIME.div_duration_f64(elapsed).min(8.0)) as u64;
    match elapsed > CHUNK_TIME {
        true => estimate,
        false => estimate.max(pace),
    }
}

/// Where a stream's results go.
pub(super) enum Sink<'a> {
    /// The items' results, and then each level above them.
    Host(Vec<&'a mut [u64]>),
    /// The top level alone.
    Device(Span),
}

/// What a call streams with.
#[derive(Clone, Copy)]
pub(super) struct Stream<'a> {
    pub(super) paced: &'a Paced,
    pub(super) pool: &'a Pool,
    pub(super) budget: u64,
}

impl Stream<'_> {
    /// The most words of a slot's input. Three slots take nine times as much, the top of a Merkle
    /// tree takes as much again, and an eleventh part is left for keys, receipts and bounds.
    pub(super) fn room(&self) -> u64 {
        (self.budget / WORD / 11).min(self.paced.stage.widest_binding)
    }

    /// The most words of an item. Longer ones are for the CPU.
    pub(super) fn longest(&self) -> usize {
        LONGEST.min(self.room() - 2) as usize
    }

    /// The most levels that a chunk can build above items of this work, which are not ragged.
    pub(super) fn most_folds(&self, work: &Work<'_>) -> u32 {
        let items = self.room() / (work.source.length(0).max(4 * DIGEST)) as u64;
        let items = items.min(self.paced.stage.most_items());
        items.ilog2().min(MOST_FOLDS)
    }

    /// The driver's uniform for this work.
    pub(super) async fn keys(&self, work: &Work<'_>) -> Result<wgpu::Buffer> {
        let bytes = match work.task {
            Task::Nonce(puzzle) => bytemuck::bytes_of(&Program::new(puzzle)).to_vec(),
            _ => bytemuck::bytes_of(&Schedule::new(work.params)).to_vec(),
        };
        self.paced.stage.keys(&bytes).await
    }

    /// Does work whose items are no longer than `longest`, with at most `most_folds`.
    pub(super) async fn run(
        &self,
        work: &Work<'_>,
        mut sink: Sink<'_>,
        meter: &mut Meter<'_>,
    ) -> Result<()> {
        let (stage, keys) = (&self.paced.stage, self.keys(work).await?);
        let needed = work.sum(&work.items, |item| footprint(work, item)) + 1;
        let room = (needed.next_power_of_two().max(1 << 10)).min(self.room());
        let mut idle = std::mem::take(&mut *self.pool.slots());
        idle.retain(|slot| (room..=self.room()).contains(&slot.input.len()));
        // A batch that one slot would hold is still cut up, so that its copies overlap its hashing.
        let share = (work.cost_of(&work.items) / 8).max(1 << 17);

        let mut flights: VecDeque<(Flight, Range<usize>)> = VecDeque::new();
        let (mut next, mut last_ended) = (work.items.start, Instant::now());
        loop {
            if next < work.items.end && flights.len() < DEPTH {
                let slot = match idle.pop() {
                    Some(slot) => slot,
                    None => Slot::new(stage, room).await?,
                };
                let items = next..next + self.chunk_size(work, next, room, share);
                let chunk = fill(work, &items, &slot, &sink)?;
                next = items.end;
                flights.push_back((slot.submit(stage, &keys, chunk).await?, items));
            } else if let Some((mut flight, items)) = flights.pop_front() {
                let (ended, cost) = (flight.ended().await?, work.cost_of(&items));
                // It ran from when the one before it ended. If a stalled host saw several end at
                // once, its share of its time in the queue is the better guess.
                let queued = ended - flight.sent;
                let elapsed = (ended - flight.sent.max(last_ended)).max(queued / DEPTH as u32);
                let pace = &self.paced.permutations;
                pace.store(next_pace(pace.load(Relaxed), cost, elapsed), Relaxed);
                last_ended = ended;

                let take = |probe, result: &[u8]| deliver(work, &items, probe, result, &mut sink);
                idle.push(flight.land(&stage.gpu, work.params, take).await?);
                meter.advance(cost)?;
            } else {
                *self.pool.slots() = idle;
                return Ok(());
            }
        }
    }

    /// How many items from `start` on make the next chunk: one or more whole subtrees.
    fn chunk_size(&self, work: &Work<'_>, start: usize, room: u64, share: u64) -> usize {
        // A ragged upload has one more bound than items.
        let room = room - u64::from(work.is_ragged());
        let by_room = work.most(start, room, |item| footprint(work, item));
        let pace = self.paced.permutations.load(Relaxed).min(share);
        let by_time = work.most(start, pace, |item| {
            work.cost(item) + work.folds.min(1) as u64
        });
        let count = by_room.min(by_time.max(FEWEST_ITEMS));
        count.min(self.paced.stage.most_items() as usize) >> work.folds << work.folds
    }
}

/// The words of a slot's input that an item needs, given that the output is half as large. The
/// levels above digests are fewer than the digests.
fn footprint(work: &Work<'_>, item: usize) -> u64 {
    let result = work.result_words() << work.folds.min(1);
    (work.source.length(item) + usize::from(work.is_ragged())).max(2 * result) as u64
}

/// Copies these items to the slot, and says what the GPU is to do with them.
fn fill(work: &Work<'_>, items: &Range<usize>, slot: &Slot, sink: &Sink<'_>) -> Result<Chunk> {
    let (count, bounds) = (items.len() as u64, work.source.bounds(items));
    let length = work.source.length(items.start) as u64;
    let words = bounds.last().copied().unwrap_or(count * length);
    slot.fill(words, |upload| work.source.upload(items, &bounds, upload))?;

    let input = slot.input.part(0, words);
    let mut level = slot.output.part(0, count * DIGEST as u64);
    let mut first = Pass {
        count,
        flags: flag::PAD,
        length,
        item_stride: length,
        input: Some(input.clone()),
        output: Some(level.clone()),
        ..Pass::default()
    };
    match (work.task, work.source) {
        (Task::Permute, _) => (first, level) = (Pass::permute(input.clone()), input),
        (Task::Pair, _) => first = Pass::pairs(input, &level),
        (_, Source::Ragged(..)) => first.flags |= flag::RAGGED,
        (_, Source::Columns(_, degree)) => first = first.across_columns(*degree as u64, count),
        (_, Source::Rows(..)) => {}
    }
    let mut passes = vec![first];
    for _ in 0..work.folds {
        let parents = slot.output.part(level.words.end, level.len() / 2);
        passes.push(Pass::pairs(level, &parents));
        level = parents;
    }
    let destination = match sink {
        Sink::Device(top) => {
            let before = ((items.start - work.items.start) >> work.folds) * DIGEST;
            Some(top.part(before as u64, level.len()))
        }
        Sink::Host(_) => {
            level.words.start = 0;
            None
        }
    };
    Ok(Chunk {
        words,
        passes,
        result: level,
        destination,
    })
}

/// Hashes the probe's item on the CPU, and if that agrees, copies what was read back to the sink.
fn deliver(
    work: &Work<'_>,
    items: &Range<usize>,
    probe: Probe,
    mut result: &[u8],
    sink: &mut Sink<'_>,
) -> Result<()> {
    let (item, mut expected) = (items.start + probe.item, [0; DIGEST]);
    work.compute(item, &mut Vec::new(), &mut expected);
    if probe.words != expected {
        let cause = format!("item {item} has another hash on the CPU");
        return Err(Error::WrongResult(cause));
    }
    if let Sink::Host(levels) = sink {
        for (height, level) in levels.iter_mut().enumerate() {
            let word = |item: usize| ((item - work.items.start) >> height) * work.result_words();
            let part = &mut level[word(items.start)..word(items.end)];
            let (now, later) = result.split_at(size_of_val(part));
            copy_out(part, now);
            result = later;
        }
    }
    Ok(())
}

#[test]
fn the_pace_follows_slow_chunks_and_ignores_small_ones() {
    let ms = Duration::from_millis;
    assert_eq!(next_pace(1000, 1000, Duration::ZERO), 8000);
    assert_eq!(next_pace(1000, 1000, ms(25)), 2000);
    assert_eq!(next_pace(1000, 1000, ms(100)), 500);
    assert_eq!(next_pace(1000, 1, ms(1)), 1000);
}
