//! The buffers and submissions of one search.

mod passes;

#[cfg(test)]
pub(super) use passes::SearchJob;

use super::Stage;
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
/// Each tail may need its stem and each group of siblings, and the first the head too.
const MOST_DISPATCHES: u64 = ((2 + MAX_SIBLINGS / SIBLINGS_AT_ONCE) * MOST_TAILS + 1) as u64;
/// A hit is listed as a 32-bit number, so a run has at most this many guesses.
const MOST_GUESSES: u64 = 1 << 30;
/// The words of `SearchMemory` before its tables.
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
    /// The guess that each dispatch's receipt is for, if it is for one.
    probes: Vec<Option<Guess>>,
    buffers: RunBuffers,
}

/// What stays the same in all the runs of a goal.
#[derive(Clone, Debug)]
struct Uniforms {
    /// In equal parts.
    programs: Span,
    /// One for each group of siblings.
    sibling_parts: Vec<Span>,
}

/// Consecutive runs of one goal on a GPU.
#[derive(Debug)]
pub(crate) struct GpuSearch {
    /// Made for the first run.
    uniforms: Option<Uniforms>,
    memory: Option<Span>,
    /// What the tables will hold once the runs under way have ended.
    tables: Option<Tables>,
    queue: Queue<SentRun>,
    spare: Vec<RunBuffers>,
    /// These two come last, as they may release the device.
    last_step: Arc<Stage>,
    stage: Arc<Stage>,
}

/// The words that each counter takes in the tables.
fn table_words(goal: &Goal) -> u64 {
    DIGEST as u64 * u64::from(table_count(goal))
}

impl GpuSearch {
    /// `stage` runs the goal's puzzles, and `last_step` its siblings, on the same device.
    pub(crate) fn new(stage: &Arc<Stage>, last_step: &Arc<Stage>) -> Self {
        Self {
            stage: Arc::clone(stage),
            last_step: Arc::clone(last_step),
            uniforms: None,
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
        let most_items = self.stage.most_items().min(self.last_step.most_items());
        RunLimits {
            most_pairs: (goal.most_pairs()).min(MOST_GUESSES / goal.guesses_per_pair()),
            most_counters: by_room.min(most_items),
            most_tails: MOST_TAILS,
            // With a few tails to a run, its length can still follow a change of pace. Siblings make
            // each thread longer, and so need longer dispatches to keep the card full.
            usual_tails: if goal.siblings.is_empty() { 4 } else { 2 },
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
        let uniforms = self.uniforms(goal).await?;
        let words = LIST_WORDS + (run.counter_count() * table_words(goal)).max(1);
        if self.memory.as_ref().is_none_or(|it| it.len() < words) {
            self.memory = None;
            tables = None;
        }
        let memory = self.memory(words).await?;
        let stage = &self.stage;
        let planner = RunPlanner {
            goal,
            run,
            chain: &stage.pipeline,
            last_step: &self.last_step.pipeline,
        };
        let passes = planner.passes(&mut tables);

        let spare = self.spare.pop();
        let bind = || {
            let buffers = spare.unwrap_or_else(|| RunBuffers::new(stage));
            (buffers.bind(stage, &passes, &uniforms, &memory), buffers)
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
        let bytes = self.stage.spaced(puzzles(goal).iter().map(Program::new));
        let programs = Span::whole(&self.stage.keys(&bytes).await?);
        let mut sibling_parts = Vec::new();
        for group in goal.siblings.chunks(SIBLINGS_AT_ONCE) {
            let bytes = bytemuck::bytes_of(&SiblingParts::new(group)).to_vec();
            sibling_parts.push(Span::whole(&self.stage.keys(&bytes).await?));
        }
        let uniforms = Uniforms {
            programs,
            sibling_parts,
        };
        Ok(self.uniforms.insert(uniforms).clone())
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

    /// The claim of the oldest run, of which there must be one, and how long the GPU took.
    pub(crate) async fn receive(&mut self, goal: &Goal) -> Result<(Claim, Duration)> {
        let read = |sent: SentRun, done: Completion<'_>| {
            let run = sent.run;
            let guess = |&number: &u32| listed_guess(number, &run, goal.guesses_per_pair());
            let numbers: Vec<u32> = bytemuck::pod_collect_to_vec(done.result);
            let listed = numbers[1..][..MAX_HITS].get(..numbers[0] as usize);
            let hits = listed.map(|numbers| numbers.iter().map(guess).collect());
            // A tail's probe is checked from its counter on, which covers the tables too. The
            // reference is slow, so only the run's first and last tails are.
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
        uniforms: &Uniforms,
        memory: &Span,
    ) -> Dispatches {
        let bytes = stage.spaced(passes.iter().map(|pass| pass.job));
        stage.gpu.queue.write_buffer(&self.jobs.buffer, 0, &bytes);
        let stride = stage.stride / WORD;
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
                bindings: pass.pipeline.bind(&stage.gpu, &bindings),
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
