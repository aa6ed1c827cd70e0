//! The buffers and submissions of one search.
//!
//! A search with a head keeps two tables of digests on the device: its counters after the head, and
//! those after the present stem. Each tail is one dispatch over one of them.

use super::Stage;
use super::queue::{Completion, Dispatches, Queue, Submission};
use super::receipt::Ticket;
use super::span::{Span, WORD};
use crate::kernel::program::{Program, Quad, quads};
use crate::search::{Claim, Goal, MAX_HITS, Run, RunLimits};
use crate::tip5::DIGEST;
use crate::{Digest, Element, Result};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;
use std::sync::{Arc, PoisonError};
use std::time::Duration;
use wgpu::BufferUsages as Usage;

/// The most words of the tables: 160 MiB. Long tables mean few dispatches, which spares the host.
const MOST_TABLE_WORDS: u64 = 5 << 22;
/// The most tails of a submission. Each may need its stem, and the first the head too.
const MOST_TAILS: usize = 64;
const MOST_DISPATCHES: u64 = 2 * MOST_TAILS as u64 + 1;
/// The twin of `NO_TABLE` in `entry/search.wgsl`.
const NO_TABLE: u32 = u32::MAX;
/// The words of `SearchMemory` before its tables.
const LIST_WORDS: u64 = std::mem::offset_of!(SearchMemory, tables) as u64 / WORD;

/// The twin of `SearchJob` in `entry/search.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SearchJob {
    pub(super) ticket: Ticket,
    pub(super) nonce: [Quad; 2],
    pub(super) threshold: [Quad; 2],
    pub(super) source: u32,
    pub(super) destination: u32,
    pub(super) first_guess: u32,
    padding: u32,
}

impl SearchJob {
    /// A job that lists the hits of the counters from element 0 of this nonce on.
    pub(super) fn new(ticket: Ticket, nonce: Digest, threshold: Digest) -> Self {
        let mut words = nonce.0.map(Element::word);
        words[0] = nonce.0[0].value();
        Self {
            ticket,
            nonce: quads(&words),
            threshold: quads(&threshold.0.map(Element::value)),
            source: NO_TABLE,
            destination: NO_TABLE,
            ..Self::zeroed()
        }
    }
}

/// The twin of `SearchMemory` in `entry/search.wgsl`, with the first word of its tables.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SearchMemory {
    pub(super) hit_count: u32,
    pub(super) hits: [u32; MAX_HITS],
    padding: u32,
    pub(super) tables: [u64; 1],
}

/// What one run writes and reads back. They are used again when it has ended.
#[derive(Debug)]
struct RunBuffers {
    jobs: Span,
    receipts: Span,
    readback: wgpu::Buffer,
}

/// A run that the GPU has been given.
#[derive(Debug)]
struct SentRun {
    run: Run,
    /// The tail of each dispatch. One that fills a table has none.
    tails: Vec<Option<usize>>,
    buffers: RunBuffers,
}

/// A dispatch, before it is bound.
struct SearchPass {
    /// Its program's place among the head, the stems and the tails.
    program: usize,
    job: SearchJob,
    tail: Option<usize>,
}

/// Consecutive runs of one goal on a GPU.
#[derive(Debug)]
pub(crate) struct GpuSearch {
    /// Made for the first run.
    programs: Option<Span>,
    memory: Option<Span>,
    /// What the tables will hold once the runs under way have ended: counters, and a stem.
    tables: Option<(Range<u64>, Option<usize>)>,
    queue: Queue<SentRun>,
    spare: Vec<RunBuffers>,
    /// Last, as it may release the device.
    stage: Arc<Stage>,
}

/// The words that each counter takes in the tables.
fn table_words(goal: &Goal) -> u64 {
    DIGEST as u64 * (u64::from(goal.head.is_some()) + u64::from(!goal.stems.is_empty()))
}

impl GpuSearch {
    pub(crate) fn new(stage: &Arc<Stage>) -> Self {
        Self {
            stage: Arc::clone(stage),
            programs: None,
            memory: None,
            tables: None,
            queue: Queue::new(&stage.gpu),
            spare: Vec::new(),
        }
    }

    /// The runs that fit the device, with tables within five eighths of this many bytes.
    pub(crate) fn limits(&self, goal: &Goal, budget: u64) -> RunLimits {
        let room =
            (budget / WORD / 8 * 5).min(self.stage.widest_binding.saturating_sub(LIST_WORDS));
        let by_room = room.min(MOST_TABLE_WORDS).checked_div(table_words(goal));
        let by_room = by_room.map_or(u64::MAX, |count| count.max(1));
        RunLimits {
            // A hit is listed as a 32-bit number.
            most_guesses: goal.most_guesses().min(1 << 30),
            most_counters: by_room.min(self.stage.most_items()),
            most_tails: MOST_TAILS,
            // With a few tails to a run, its length can still follow a change of pace.
            usual_tails: 4,
        }
    }

    /// Makes the times of `receive` exact, for more work on the CPU.
    pub(crate) fn time_closely(&mut self) {
        self.queue.gpu.is_timing = true;
    }

    /// Forgets the runs under way, and what they were to leave in the tables.
    pub(crate) fn clear(&mut self) {
        self.queue.clear();
        self.tables = None;
    }

    /// Submits those of these runs that are not yet under way. They keep to `limits`.
    pub(crate) async fn fill(&mut self, goal: &Goal, runs: &[Run]) -> Result<()> {
        // A dropped future, or a run that must be searched again, leaves other runs in the queue.
        if (self.queue.cargo().zip(runs)).any(|(sent, run)| sent.run != *run) {
            self.clear();
        }
        let under_way = self.queue.cargo().len();
        for run in runs.iter().skip(under_way) {
            self.submit(goal, run).await?;
        }
        Ok(())
    }

    async fn submit(&mut self, goal: &Goal, run: &Run) -> Result<()> {
        // Until the submission has been sent, nothing is known of the tables.
        let mut tables = self.tables.take();
        let programs = self.programs(goal).await?;
        let words = LIST_WORDS + (run.counter_count() * table_words(goal)).max(1);
        if self.memory.as_ref().is_none_or(|it| it.len() < words) {
            (self.memory, tables) = (None, None);
        }
        let memory = self.memory(words).await?;
        let passes = self.passes(goal, run, &mut tables);

        let (stage, spare) = (&self.stage, self.spare.pop());
        let bind = || {
            let buffers = spare.unwrap_or_else(|| RunBuffers::new(stage));
            (buffers.bind(stage, &passes, &programs, &memory), buffers)
        };
        let (dispatches, buffers) = stage.gpu.scoped(bind).await?;
        let submission = Submission {
            upload: None,
            zeroed_first: Some(memory.part(0, 1)),
            dispatches,
            is_recorded: false,
            result: Some(memory.part(0, LIST_WORDS)),
            readback: buffers.readback.clone(),
        };
        let sent = SentRun {
            run: run.clone(),
            tails: passes.iter().map(|pass| pass.tail).collect(),
            buffers,
        };
        self.queue.submit(submission, sent).await?;
        self.tables = tables;
        Ok(())
    }

    /// The programs of the head, the stems and the tails, in that order and in equal parts.
    async fn programs(&mut self, goal: &Goal) -> Result<Span> {
        if let Some(programs) = &self.programs {
            return Ok(programs.clone());
        }
        let rests = goal.tails.iter().map(|tail| &tail.rest);
        let puzzles = goal.head.iter().chain(&goal.stems).chain(rests);
        let bytes = self.stage.spaced(puzzles.map(Program::new));
        let programs = Span::whole(&self.stage.keys(&bytes).await?);
        Ok(self.programs.insert(programs).clone())
    }

    /// The list of hits and the tables, in at least this many words.
    async fn memory(&mut self, words: u64) -> Result<Span> {
        let kept = self.memory.take().or_else(|| self.stage.swap_tables(None));
        let memory = match kept.filter(|it| it.len() >= words) {
            Some(memory) => memory,
            None => self.stage.scratch(words).await?,
        };
        Ok(self.memory.insert(memory).clone())
    }

    /// A run's dispatches, with those that first bring the tables up to date.
    fn passes(
        &self,
        goal: &Goal,
        run: &Run,
        tables: &mut Option<(Range<u64>, Option<usize>)>,
    ) -> Vec<SearchPass> {
        let (count, mut nonce) = (run.counter_count() as u32, goal.nonce);
        nonce.0[0] = Element::new(run.counters.start);
        let pass = |program: usize, [source, destination]: [u32; 2], tail: Option<usize>| {
            let ticket = Ticket::issue(&self.stage.pipeline, count);
            let threshold = tail.map_or(Digest::ZERO, |tail| goal.tails[tail].threshold);
            let job = SearchJob {
                source,
                destination,
                first_guess: tail.map_or(0, |tail| (tail - run.tails.start) as u32 * count),
                ..SearchJob::new(ticket, nonce, threshold)
            };
            SearchPass { program, job, tail }
        };
        if goal.head.is_none() {
            return vec![pass(0, [NO_TABLE; 2], Some(0))];
        }
        let (heads, stems, mut passes) = (0, DIGEST as u32 * count, Vec::new());
        tables.take_if(|(counters, _)| *counters != run.counters);
        let (_, present_stem) = tables.get_or_insert_with(|| {
            passes.push(pass(0, [NO_TABLE, heads], None));
            (run.counters.clone(), None)
        });
        for tail in run.tails.clone() {
            let stem = goal.tails[tail].stem;
            if let Some(index) = stem.filter(|_| stem != *present_stem) {
                passes.push(pass(1 + index, [heads, stems], None));
                *present_stem = stem;
            }
            let (program, source) = (1 + goal.stems.len() + tail, stem.map_or(heads, |_| stems));
            passes.push(pass(program, [source, NO_TABLE], Some(tail)));
        }
        passes
    }

    /// The claim of the oldest run, of which there must be one, and how long the GPU took.
    pub(crate) async fn receive(&mut self) -> Result<(Claim, Duration)> {
        let read = |SentRun {
                        run,
                        tails,
                        buffers,
                    },
                    done: Completion<'_>| {
            let (first, count) = (run.counters.start, run.counter_count());
            let guess = |&number: &u32| {
                let number = u64::from(number);
                (
                    run.tails.start + (number / count) as usize,
                    first + number % count,
                )
            };
            let numbers: Vec<u32> = bytemuck::pod_collect_to_vec(done.result);
            let listed = numbers[1..][..MAX_HITS].get(..numbers[0] as usize);
            let hits = listed.map(|numbers| numbers.iter().map(guess).collect());
            // A tail's probe is checked from its counter on, which covers the tables too. The
            // reference is slow, so only the run's first and last tails are.
            let probe = |(index, tail): (usize, &Option<usize>)| {
                let tail = tail.filter(|it| [run.tails.start, run.tails.end - 1].contains(it))?;
                let counter = first + done.probes[index] as u64;
                Some(((tail, counter), done.receipts[index].after))
            };
            let probes = tails.iter().enumerate().filter_map(probe).collect();
            Ok((Claim { run, probes, hits }, done.busy_time, buffers))
        };
        let (claim, busy_time, buffers) = self.queue.receive(read).await?;
        self.spare.push(buffers);
        Ok((claim, busy_time))
    }
}

/// A miner starts a new search for each puzzle, and would else hold two sets of tables at times.
impl Drop for GpuSearch {
    fn drop(&mut self) {
        if self.memory.is_some() {
            self.stage.swap_tables(self.memory.take());
        }
    }
}

impl Stage {
    fn swap_tables(&self, tables: Option<Span>) -> Option<Span> {
        let mut kept = self
            .idle_tables
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut kept, tables)
    }
}

impl RunBuffers {
    /// Call it inside `scoped`.
    fn new(stage: &Stage) -> Self {
        let (gpu, size) = (&stage.gpu, MOST_DISPATCHES * stage.stride);
        let copied = Usage::COPY_SRC | Usage::COPY_DST;
        Self {
            jobs: Span::whole(&gpu.buffer(size, Usage::UNIFORM | Usage::COPY_DST)),
            receipts: Span::whole(&gpu.buffer(size, Usage::STORAGE | copied)),
            readback: gpu.buffer(size + LIST_WORDS * WORD, Usage::MAP_READ | Usage::COPY_DST),
        }
    }

    /// Writes the jobs, and binds each. Call it inside `scoped`.
    fn bind(
        &self,
        stage: &Stage,
        passes: &[SearchPass],
        programs: &Span,
        memory: &Span,
    ) -> Dispatches {
        let bytes = stage.spaced(passes.iter().map(|pass| pass.job));
        stage.gpu.queue.write_buffer(&self.jobs.buffer, 0, &bytes);
        let (stride, size) = (stage.stride / WORD, size_of::<Program>() as u64 / WORD);
        let bind = |(index, pass): (u64, &SearchPass)| {
            let spans = [
                &programs.part(pass.program as u64 * size.next_multiple_of(stride), size),
                &self.jobs.part(index * stride, stride),
                &self.receipts.part(index * stride, stride),
                memory,
            ];
            let bindings = stage.pipeline.bind(&stage.gpu, &spans.map(Span::binding));
            (bindings, pass.job.ticket)
        };
        Dispatches {
            pipeline: stage.pipeline.clone(),
            list: (0..).zip(passes).map(bind).collect(),
            receipts: self.receipts.part(0, passes.len() as u64 * stride),
        }
    }
}
