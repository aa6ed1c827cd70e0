//! The buffers and submissions of one search on a GPU. Each run is one submission, whose dispatches
//! `passes` plans. `crate::search` defines the terms, and `passes` explains the tables.

pub(super) mod passes;

use super::CompiledShader;
use super::queue::{Completion, Dispatch, Dispatches, Queue, Submission};
use super::span::{Span, WORD};
use crate::Result;
use crate::kernel::program::{Program, SIBLINGS_AT_ONCE, SiblingParts};
use crate::search::{Claim, Goal, Guess, MAX_HITS, MAX_SIBLINGS, Run, RunLimits};
use crate::tip5::DIGEST;
use bytemuck::{Pod, Zeroable};
use passes::{RunPlanner, SearchPass, Tables, listed_guess, puzzles, table_count};
use std::sync::{Arc, PoisonError};
use std::time::Duration;
use wgpu::BufferUsages as Usage;

/// The most words of the tables: 160 MiB. Long tables mean few dispatches, which spares the host.
const MOST_TABLE_WORDS: u64 = 5 << 22;
/// The most tails of a submission.
const MOST_TAILS: usize = 64;
/// The most dispatches of a submission. Each tail may need one for its stem, one for itself, and
/// one for each group of siblings. The head needs one more.
const MOST_DISPATCHES: u64 = ((2 + MAX_SIBLINGS / SIBLINGS_AT_ONCE) * MOST_TAILS + 1) as u64;
/// A hit is listed as a 32-bit number, so a run has at most this many guesses.
const MOST_GUESSES: u64 = 1 << 30;
/// The words of `SearchMemory` before its tables, which hold the count and the list of hits.
const LIST_WORDS: u64 = std::mem::offset_of!(SearchMemory, tables) as u64 / WORD;

/// The twin of `SearchMemory` in `entry/hits.wgsl`, with the first word of its tables.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct SearchMemory {
    pub(super) hit_count: u32,
    pub(super) hits: [u32; MAX_HITS],
    padding: u32,
    pub(super) tables: [u64; 1],
}

/// The buffers that one run writes and reads back. A later run reuses them once this one has ended.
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
    /// For each dispatch, the guess whose hash its receipt holds. `None` if it only fills a table.
    probes: Vec<Option<Guess>>,
    buffers: RunBuffers,
}

/// What stays the same in all the runs of a goal.
#[derive(Clone, Debug)]
struct Uniforms {
    /// The `Program` of each of `puzzles(goal)`, at equal distances.
    programs: Span,
    /// A `SiblingParts` for each group of siblings.
    sibling_parts: Vec<Span>,
}

/// Consecutive runs of one goal on a GPU.
#[derive(Debug)]
pub(crate) struct GpuSearch {
    /// `None` until the first run is submitted.
    uniforms: Option<Uniforms>,
    /// The buffer that holds a `SearchMemory`: the list of hits, and then the tables.
    memory: Option<Span>,
    /// What the tables will hold once the runs under way have ended.
    tables: Option<Tables>,
    queue: Queue<SentRun>,
    spare: Vec<RunBuffers>,
    /// These two fields are last so that they are dropped last, as that may release the device.
    last_step: Arc<CompiledShader>,
    shader: Arc<CompiledShader>,
}

/// The words that each counter takes in the tables.
fn table_words(goal: &Goal) -> u64 {
    DIGEST as u64 * u64::from(table_count(goal))
}

impl GpuSearch {
    /// `shader` runs the goal's puzzles, and `last_step` its siblings. Both must be on one device.
    pub(crate) fn new(shader: &Arc<CompiledShader>, last_step: &Arc<CompiledShader>) -> Self {
        Self {
            shader: Arc::clone(shader),
            last_step: Arc::clone(last_step),
            uniforms: None,
            memory: None,
            tables: None,
            queue: Queue::new(&shader.gpu),
            spare: Vec::new(),
        }
    }

    /// The shape of the runs that fit the device. Their tables take at most five eighths of
    /// `budget`, which is in bytes.
    pub(crate) fn limits(&self, goal: &Goal, budget: u64) -> RunLimits {
        let room =
            (budget / WORD / 8 * 5).min(self.shader.widest_binding.saturating_sub(LIST_WORDS));
        let by_room = room.min(MOST_TABLE_WORDS).checked_div(table_words(goal));
        let by_room = by_room.map_or(u64::MAX, |count| count.max(1));
        let most_items = self.shader.most_items().min(self.last_step.most_items());
        RunLimits {
            most_pairs: goal
                .most_pairs()
                .min(MOST_GUESSES / goal.guesses_per_pair()),
            most_counters: by_room.min(most_items),
            most_tails: MOST_TAILS,
            // A table's counters are fixed, so a run can follow a change of pace only by taking
            // more or fewer tails. A few tails to a run leave room for that. Siblings make each
            // thread longer, and so need larger dispatches to keep the card full.
            usual_tails: if goal.siblings.is_empty() { 4 } else { 2 },
        }
    }

    /// Makes the times that `receive` returns exact, at the cost of more polling on the CPU.
    pub(crate) fn time_closely(&mut self) {
        self.queue.gpu.is_timing = true;
    }

    /// Forgets the runs under way, and what they were to leave in the tables.
    pub(crate) fn clear(&mut self) {
        self.queue.clear();
        self.tables = None;
    }

    /// Submits those of these runs that are not yet under way. Each must keep within `limits`.
    pub(crate) async fn fill(&mut self, goal: &Goal, runs: &[Run]) -> Result<()> {
        // A dropped future, or a run that must be searched again, can leave other runs in the queue
        // than those now wanted. They are forgotten.
        if self
            .queue
            .cargo()
            .zip(runs)
            .any(|(sent, run)| sent.run != *run)
        {
            self.clear();
        }
        let under_way = self.queue.cargo().len();
        for run in runs.iter().skip(under_way) {
            self.submit(goal, run).await?;
        }
        Ok(())
    }

    async fn submit(&mut self, goal: &Goal, run: &Run) -> Result<()> {
        // Take the record of the tables out until the submission has been sent. If this call fails
        // or is dropped, the next run then fills them again.
        let mut tables = self.tables.take();
        let uniforms = self.uniforms(goal).await?;
        let words = LIST_WORDS + (run.counter_count() * table_words(goal)).max(1);
        if self.memory.as_ref().is_none_or(|it| it.len() < words) {
            self.memory = None;
            tables = None;
        }
        let memory = self.memory(words).await?;
        let shader = &self.shader;
        let planner = RunPlanner {
            goal,
            run,
            chain: &shader.pipeline,
            last_step: &self.last_step.pipeline,
        };
        let passes = planner.passes(&mut tables);

        let spare = self.spare.pop();
        let bind = || {
            let buffers = spare.unwrap_or_else(|| RunBuffers::new(shader));
            (buffers.bind(shader, &passes, &uniforms, &memory), buffers)
        };
        let (dispatches, buffers) = shader.gpu.scoped(bind).await?;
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
            probes: passes.iter().map(|pass| pass.probe).collect(),
            buffers,
        };
        self.queue.submit(submission, sent).await?;
        self.tables = tables;
        Ok(())
    }

    async fn uniforms(&mut self, goal: &Goal) -> Result<Uniforms> {
        if let Some(uniforms) = &self.uniforms {
            return Ok(uniforms.clone());
        }
        let bytes = self.shader.spaced(puzzles(goal).iter().map(Program::new));
        let programs = Span::whole(&self.shader.keys(&bytes).await?);
        let mut sibling_parts = Vec::new();
        for group in goal.siblings.chunks(SIBLINGS_AT_ONCE) {
            let bytes = bytemuck::bytes_of(&SiblingParts::new(group)).to_vec();
            sibling_parts.push(Span::whole(&self.shader.keys(&bytes).await?));
        }
        let uniforms = Uniforms {
            programs,
            sibling_parts,
        };
        Ok(self.uniforms.insert(uniforms).clone())
    }

    /// Returns a buffer of at least this many words for the list of hits and the tables. It reuses
    /// this search's buffer, or the last search's, if that is large enough.
    async fn memory(&mut self, words: u64) -> Result<Span> {
        let kept = self.memory.take().or_else(|| self.shader.swap_tables(None));
        let memory = match kept.filter(|it| it.len() >= words) {
            Some(memory) => memory,
            None => self.shader.scratch(words).await?,
        };
        Ok(self.memory.insert(memory).clone())
    }

    /// Waits for the oldest run, and returns its claim and how long the GPU took. A run must be
    /// under way.
    pub(crate) async fn receive(&mut self, goal: &Goal) -> Result<(Claim, Duration)> {
        let read = |sent: SentRun, done: Completion<'_>| {
            let run = sent.run;
            let guess = |&number: &u32| listed_guess(number, &run, goal.guesses_per_pair());
            // The first number counts the hits. If it is over `MAX_HITS`, the list is incomplete.
            let numbers: Vec<u32> = bytemuck::pod_collect_to_vec(done.result);
            let listed = numbers[1..][..MAX_HITS].get(..numbers[0] as usize);
            let hits = listed.map(|numbers| numbers.iter().map(guess).collect());
            // The reference recomputes a probe from its counter on, which checks the tables too. It
            // is slow, so it gets only the probes of the run's first and last tails.
            let checked_tails = [run.tails.start, run.tails.end - 1];
            let mut probes = Vec::new();
            for (probe, receipt) in sent.probes.into_iter().zip(&done.receipts) {
                let checked = probe.filter(|guess| checked_tails.contains(&guess.tail));
                probes.extend(checked.map(|guess| (guess, receipt.after)));
            }
            Ok((Claim { run, probes, hits }, done.busy_time, sent.buffers))
        };
        let (claim, busy_time, buffers) = self.queue.receive(read).await?;
        self.spare.push(buffers);
        Ok((claim, busy_time))
    }
}

/// Leaves the search's buffer with the shader, for the next search. A miner starts a new search for
/// each puzzle, and would otherwise hold two sets of tables at times.
impl Drop for GpuSearch {
    fn drop(&mut self) {
        if self.memory.is_some() {
            self.shader.swap_tables(self.memory.take());
        }
    }
}

impl CompiledShader {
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
    fn new(shader: &CompiledShader) -> Self {
        let gpu = &shader.gpu;
        let size = MOST_DISPATCHES * shader.stride;
        let copied = Usage::COPY_SRC | Usage::COPY_DST;
        Self {
            jobs: Span::whole(&gpu.buffer(size, Usage::UNIFORM | Usage::COPY_DST)),
            receipts: Span::whole(&gpu.buffer(size, Usage::STORAGE | copied)),
            readback: gpu.buffer(size + LIST_WORDS * WORD, Usage::MAP_READ | Usage::COPY_DST),
        }
    }

    /// Writes each pass's job to the GPU, and binds the pass's buffers. Call it inside `scoped`.
    fn bind(
        &self,
        shader: &CompiledShader,
        passes: &[SearchPass],
        uniforms: &Uniforms,
        memory: &Span,
    ) -> Dispatches {
        let bytes = shader.spaced(passes.iter().map(|pass| pass.job));
        shader.gpu.queue.write_buffer(&self.jobs.buffer, 0, &bytes);
        let stride = shader.stride / WORD;
        let size = size_of::<Program>() as u64 / WORD;
        let bind = |(index, pass): (u64, &SearchPass)| {
            let program_start = pass.program as u64 * size.next_multiple_of(stride);
            let mut spans = vec![
                uniforms.programs.part(program_start, size),
                self.jobs.part(index * stride, stride),
                self.receipts.part(index * stride, stride),
                memory.clone(),
            ];
            if let Some(group) = pass.sibling_group {
                spans.push(uniforms.sibling_parts[group].clone());
            }
            let bindings = Vec::from_iter(spans.iter().map(Span::binding));
            Dispatch {
                pipeline: pass.pipeline.clone(),
                bindings: pass.pipeline.bind(&shader.gpu, &bindings),
                ticket: pass.job.ticket,
                layers: pass.layers,
            }
        };
        Dispatches {
            list: (0..).zip(passes).map(bind).collect(),
            receipts: self.receipts.part(0, passes.len() as u64 * stride),
        }
    }
}
