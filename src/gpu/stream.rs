//! Streams a batch through the GPU in chunks, so that copying one chunk overlaps hashing another.
//! Each chunk is one submission, and has a `Slot` of buffers while it is under way.

use super::pass::{BoundPasses, LONGEST_ITEM, Pass, flag};
use super::queue::{Completion, Queue, Submission};
use super::slot::Slot;
use super::{CompiledShader, upload};
use crate::batch::{Items, MOST_FOLDS, Meter, Output, Request, Task, copy_on_all_cores};
use crate::kernel::program::{Program, Schedule};
use crate::pace::{LEAST_SIZE, USUAL_TIME};
use crate::tip5::DIGEST;
use crate::{Error, Result};
use std::ops::Range;

/// The most chunks under way: one being filled, one being hashed, and one waiting between them.
const DEPTH: usize = 3;

/// The most words that a slot's input buffer may have, by the memory budget and the device's
/// limits.
fn room(shader: &CompiledShader, request: &Request<'_>) -> u64 {
    request.budget_share().min(shader.widest_binding)
}

/// The most words that an item may have.
pub(crate) fn longest_item(shader: &CompiledShader, request: &Request<'_>) -> usize {
    // A ragged item also needs its two bounds.
    LONGEST_ITEM.min(room(shader, request) - 2) as usize
}

/// The most levels that a chunk can build above these items, which must not be ragged.
pub(crate) fn most_folds(shader: &CompiledShader, request: &Request<'_>) -> u32 {
    let items = room(shader, request) / request.items.length(0).max(4 * DIGEST) as u64;
    items.min(shader.most_items()).ilog2().min(MOST_FOLDS)
}

/// Items that the GPU has been given.
struct Chunk<'a> {
    range: Range<usize>,
    slot: Slot,
    passes: BoundPasses,
    output: Output<'a>,
}

/// Hashes a request. Its items must be no longer than `longest_item`, and its folds no more than
/// `most_folds`.
pub(crate) async fn run(
    shader: &CompiledShader,
    request: &Request<'_>,
    mut output: Output<'_>,
    meter: &mut Meter<'_>,
) -> Result<()> {
    let keys = match request.task {
        Task::Nonce(puzzle) => bytemuck::bytes_of(&Program::new(puzzle)).to_vec(),
        _ => bytemuck::bytes_of(&Schedule::new(request.params)).to_vec(),
    };
    let gpu = &shader.gpu;
    let keys = shader.keys(&keys).await?;
    let needed = request.sum(&request.range, |item| footprint(request, item)) + 1;
    let slot_words = needed
        .next_power_of_two()
        .max(1 << 10)
        .min(room(shader, request));
    let mut idle = gpu.idle_slots.swap(Vec::new());
    idle.retain(|slot| (slot_words..=room(shader, request)).contains(&slot.input.len()));
    // A batch that one slot would hold is still cut up, so that its copies overlap its hashing.
    let most_cost = (request.cost_of(&request.range) / 8).max(1 << 17);

    let mut queue = Queue::new(gpu);
    let mut next = request.range.start;
    loop {
        if next < request.range.end && queue.cargo().len() < DEPTH {
            let slot = match idle.pop() {
                Some(slot) => slot,
                None => shader.slot(slot_words).await?,
            };
            let cost = shader.pacer().size.min(most_cost);
            let range = next..next + chunk_size(shader, request, next, slot_words, cost);
            next = range.end;
            let output = output.take_front(range.len());
            let (submission, chunk) = load(shader, &keys, request, range, slot, output).await?;
            queue.submit(submission, chunk).await?;
        } else if queue.cargo().len() > 0 {
            let deliver = |mut chunk: Chunk<'_>, done: Completion<'_>| {
                chunk.passes.check(&done.receipts, request.params)?;
                copy_on_all_cores(&mut chunk.output.levels, done.result);
                check_output(request, chunk.range.start, &chunk.output, &done)?;
                Ok((chunk.slot, request.cost_of(&chunk.range), done.busy_time))
            };
            let (slot, cost, busy_time) = queue.receive(deliver).await?;
            idle.push(slot);
            shader.pacer().record(cost, busy_time, USUAL_TIME);
            meter.advance(cost)?;
        } else {
            gpu.idle_slots.swap(idle);
            return Ok(());
        }
    }
}

/// How many items from `start` on make the next chunk. They are one or more whole subtrees, fit a
/// slot whose input has `words` words, and take about `cost` permutations at most.
fn chunk_size(
    shader: &CompiledShader,
    request: &Request<'_>,
    start: usize,
    words: u64,
    cost: u64,
) -> usize {
    // A ragged upload has one more bound than items.
    let words = words - u64::from(request.items.is_ragged());
    let by_room = request.most(start, words, |item| footprint(request, item));
    let by_time = request.most_within(start, cost, LEAST_SIZE as usize);
    by_room.min(by_time).min(shader.most_items() as usize) >> request.folds << request.folds
}

/// The words of a slot's input buffer to reserve for an item. The slot's output buffer is half as
/// large, so an item reserves at least twice its results. With folds the results count double, as
/// all the levels above the digests together are smaller than the digests.
fn footprint(request: &Request<'_>, item: usize) -> u64 {
    let result = request.task.result_words() << request.folds.min(1);
    (request.items.length(item) + usize::from(request.items.is_ragged())).max(2 * result) as u64
}

/// Copies these items to the slot, and binds the passes that hash them.
async fn load<'a>(
    shader: &CompiledShader,
    keys: &wgpu::Buffer,
    request: &Request<'_>,
    range: Range<usize>,
    slot: Slot,
    output: Output<'a>,
) -> Result<(Submission, Chunk<'a>)> {
    let count = range.len() as u64;
    let bounds = upload::bounds(request.items, &range);
    let length = request.items.length(range.start) as u64;
    let words = bounds.last().copied().unwrap_or(count * length);
    slot.fill(words, |to| upload::fill(to, request.items, &range, &bounds))?;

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
    match (request.task, request.items) {
        (Task::Permute, _) => {
            // States are permuted in place, so the results are in the input buffer.
            first = Pass::permute(input.clone());
            level = input;
        }
        (Task::Pair, _) => first = Pass::pairs(input, &level),
        (_, Items::Ragged(..)) => first.flags |= flag::RAGGED,
        (_, Items::Columns(_, degree)) => first = first.across_columns(*degree as u64, count),
        (_, Items::Rows(..)) => {}
    }
    let mut passes = vec![first];
    for _ in 0..request.folds {
        let parents = slot.output.part(level.words.end, level.len() / 2);
        passes.push(Pass::pairs(level, &parents));
        level = parents;
    }
    // Widen the top level to all the levels that the output keeps. They lie end to end, lowest
    // first.
    level.words.start = level.words.end - output.len() as u64;

    let passes = shader.gpu.scoped(|| shader.bind(keys, &passes)).await?;
    let submission = Submission {
        upload: Some((slot.upload.part(0, words), slot.input.buffer.clone())),
        zeroed_first: None,
        dispatches: passes.dispatches.clone(),
        is_recorded: false,
        result: Some(level),
        readback: slot.readback.clone(),
    };
    let chunk = Chunk {
        range,
        slot,
        passes,
        output,
    };
    Ok((submission, chunk))
}

/// Follows the probes from the caller's input to the caller's output. The reference must agree with
/// the probe of the first pass. Each level of the output must then hold the probe's result of the
/// pass that made the level.
fn check_output(
    request: &Request<'_>,
    first_item: usize,
    output: &Output<'_>,
    done: &Completion<'_>,
) -> Result<()> {
    let item = first_item + done.probes[0];
    let expected = request.expected(item);
    if !expected.starts_with(&done.receipts[0].after) {
        let cause = format!("item {item} has another hash on the CPU");
        return Err(Error::WrongResult(cause));
    }
    for (level, height) in output.levels.iter().zip(output.lowest as usize..) {
        let words = match height {
            0 => &expected[..],
            _ => &done.receipts[height].after,
        };
        if !level[done.probes[height] * words.len()..].starts_with(words) {
            return Err(Error::WrongResult("a result did not reach the host".into()));
        }
    }
    Ok(())
}

#[test]
fn a_level_that_keeps_old_words_is_refused() {
    use super::receipt::Receipt;
    use bytemuck::Zeroable;
    let leaves: Vec<u64> = (0..20).collect();
    let settings = crate::batch::Settings::default();
    let items = Items::pairs(&leaves);
    let mut request = settings.request(Task::Pair, &items);
    request.folds = 1;
    let root = [7; DIGEST];
    let right = request.expected(1);
    let mut receipts = vec![Receipt::zeroed(); 2];
    receipts[0].after.copy_from_slice(&right);
    receipts[1].after = root;
    let done = Completion {
        probes: vec![1, 0],
        receipts,
        result: &[],
        busy_time: USUAL_TIME,
    };
    let check = |stale_node: usize| {
        let mut nodes = [&[0; DIGEST], &root[..], &request.expected(0), &right].concat();
        nodes[stale_node * DIGEST + 4] = 0;
        check_output(&request, 0, &Output::tree(&request, &mut nodes), &done)
    };
    // Node 0 is no part of a tree.
    check(0).unwrap();
    for node in [1, 3] {
        let error = check(node).unwrap_err().to_string();
        assert!(error.contains("did not reach the host"), "{error}");
    }
}
