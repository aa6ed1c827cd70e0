//! Plans the dispatches of one run of a search.
//!
//! A search keeps up to three tables of digests on the device: its counters after the head, after
//! the present stem, and after the present tail. With no siblings, a tail is one dispatch that lists
//! its hits. With siblings it fills the third table, and a dispatch for each group of them follows.

use crate::gpu::pipeline::Pipeline;
use crate::gpu::receipt::Ticket;
use crate::kernel::program::{Quad, SIBLINGS_AT_ONCE, quads};
use crate::search::{Goal, Guess, Run};
use crate::tip5::DIGEST;
use crate::{Digest, Element, Params, Puzzle};
use bytemuck::{Pod, Zeroable};
use std::ops::Range;

/// The twin of `NO_TABLE` in `entry/hits.wgsl`.
const NO_TABLE: u32 = u32::MAX;
/// The most siblings that one thread takes. Each thread computes its digest's part of the first
/// round, so fewer would repeat that more often. More would make each thread so long that the card
/// is half idle at the end of a dispatch.
const SIBLINGS_PER_THREAD: u32 = 32;

/// The twin of `SearchJob` in `entry/hits.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::gpu) struct SearchJob {
    pub(in crate::gpu) ticket: Ticket,
    pub(in crate::gpu) nonce: [Quad; 2],
    pub(in crate::gpu) threshold: [Quad; 2],
    pub(in crate::gpu) source: u32,
    pub(in crate::gpu) destination: u32,
    pub(in crate::gpu) first_guess: u32,
    pub(in crate::gpu) sibling_count: u32,
    pub(in crate::gpu) siblings_per_layer: u32,
    pub(in crate::gpu) probe_sibling: u32,
    padding: [u32; 2],
}

impl SearchJob {
    /// A job that uses no table and lists its hits. Its first counter is element 0 of this nonce.
    pub(in crate::gpu) fn new(ticket: Ticket, nonce: Digest, threshold: Digest) -> Self {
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

/// What the tables of the head and of the stem hold.
#[derive(Debug)]
pub(super) struct Tables {
    /// The counters whose digests are in the tables.
    counters: Range<u64>,
    /// The stem that filled the second table, if any has for these counters.
    stem: Option<usize>,
}

/// How many tables a search of this goal keeps.
pub(super) fn table_count(goal: &Goal) -> u32 {
    let has_table = [
        goal.head.is_some(),
        !goal.stems.is_empty(),
        !goal.siblings.is_empty() && !goal.tails[0].rest.steps().is_empty(),
    ];
    has_table.map(u32::from).iter().sum()
}

/// The puzzles whose programs the dispatches run, in order: the head, the stems, and the tails
/// without their stems. If there are siblings, the last step follows once for each parameter set.
pub(super) fn puzzles(goal: &Goal) -> Vec<Puzzle> {
    let rests = goal.tails.iter().map(|tail| &tail.rest);
    let mut puzzles = Vec::from_iter(goal.head.iter().chain(&goal.stems).chain(rests).cloned());
    if !goal.siblings.is_empty() {
        let last_step = |params| Puzzle::identity(params).with_sibling(Digest::ZERO);
        puzzles.extend(Params::ALL.map(|it| last_step(it).expect("it has one step")));
    }
    puzzles
}

/// Decodes a number from a run's list of hits. The run's guesses are numbered with the counter
/// varying fastest, then the sibling, and then the tail.
pub(super) fn listed_guess(number: u32, run: &Run, guesses_per_pair: u64) -> Guess {
    let row = u64::from(number) / run.counter_count();
    Guess {
        tail: run.tails.start + (row / guesses_per_pair) as usize,
        counter: run.counters.start + u64::from(number) % run.counter_count(),
        sibling: (row % guesses_per_pair) as usize,
    }
}

/// A dispatch, before it is bound.
pub(super) struct SearchPass {
    pub(super) pipeline: Pipeline,
    /// The index of its program among the [`puzzles`].
    pub(super) program: usize,
    /// Which group of the siblings it takes, if it takes any.
    pub(super) sibling_group: Option<usize>,
    pub(super) layers: u32,
    pub(super) job: SearchJob,
    /// The guess whose hash its receipt will hold. A dispatch that fills a table has none.
    pub(super) probe: Option<Guess>,
}

/// Lists the dispatches of a run that keeps to its device's limits.
pub(super) struct RunPlanner<'a> {
    pub(super) goal: &'a Goal,
    pub(super) run: &'a Run,
    pub(super) chain: &'a Pipeline,
    /// It is used only if the goal has siblings.
    pub(super) last_step: &'a Pipeline,
}

impl RunPlanner<'_> {
    /// Lists the run's dispatches, including those that fill the tables which it needs. `tables`
    /// says what the tables hold before the run, and is updated to what they will hold after it.
    pub(super) fn passes(&self, tables: &mut Option<Tables>) -> Vec<SearchPass> {
        let goal = self.goal;
        let mut passes = Vec::new();
        if goal.head.is_none() {
            self.add_tail(0, NO_TABLE, &mut passes);
            return passes;
        }
        let heads = self.table(0);
        let stems = self.table(1);
        tables.take_if(|it| it.counters != self.run.counters);
        let tables = tables.get_or_insert_with(|| {
            passes.push(self.filling(0, NO_TABLE, heads));
            Tables {
                counters: self.run.counters.clone(),
                stem: None,
            }
        });
        for tail in self.run.tails.clone() {
            let stem = goal.tails[tail].stem;
            if let Some(index) = stem.filter(|_| stem != tables.stem) {
                passes.push(self.filling(1 + index, heads, stems));
                tables.stem = stem;
            }
            self.add_tail(tail, stem.map_or(heads, |_| stems), &mut passes);
        }
        passes
    }

    /// Adds the dispatches that hash a tail and list its hits. Its input is the table that begins
    /// at `source`, or the counters themselves if that is `NO_TABLE`.
    fn add_tail(&self, tail: usize, mut source: u32, passes: &mut Vec<SearchPass>) {
        let goal = self.goal;
        let first_tail_program = usize::from(goal.head.is_some()) + goal.stems.len();
        if goal.siblings.is_empty() {
            let pass = self.pass(self.chain, first_tail_program + tail, source);
            passes.push(self.listing(pass, tail, 0));
            return;
        }
        let rest = &goal.tails[tail].rest;
        if !rest.steps().is_empty() {
            let ends = self.table(table_count(goal) - 1);
            passes.push(self.filling(first_tail_program + tail, source, ends));
            source = ends;
        }
        let program = first_tail_program + goal.tails.len() + rest.params().index();
        for (group, siblings) in goal.siblings.chunks(SIBLINGS_AT_ONCE).enumerate() {
            let mut pass = self.pass(self.last_step, program, source);
            let count = siblings.len() as u32;
            pass.sibling_group = Some(group);
            pass.layers = count.div_ceil(SIBLINGS_PER_THREAD);
            let job = &mut pass.job;
            job.ticket.workgroups *= pass.layers;
            job.sibling_count = count;
            job.siblings_per_layer = count.div_ceil(pass.layers);
            job.probe_sibling = job.ticket.number.wrapping_add(job.ticket.probe) % count;
            passes.push(self.listing(pass, tail, group * SIBLINGS_AT_ONCE));
        }
    }

    /// Where the table of this index begins, in words.
    fn table(&self, index: u32) -> u32 {
        index * DIGEST as u32 * self.run.counter_count() as u32
    }

    /// A dispatch over the run's counters, for `filling` or `listing` to complete.
    fn pass(&self, pipeline: &Pipeline, program: usize, source: u32) -> SearchPass {
        let mut nonce = self.goal.nonce;
        nonce.0[0] = Element::new(self.run.counters.start);
        let ticket = Ticket::issue(pipeline, self.run.counter_count() as u32);
        SearchPass {
            pipeline: pipeline.clone(),
            program,
            sibling_group: None,
            layers: 1,
            job: SearchJob {
                source,
                ..SearchJob::new(ticket, nonce, Digest::ZERO)
            },
            probe: None,
        }
    }

    /// A dispatch that stores its digests in the table at `destination`, and lists no hits.
    fn filling(&self, program: usize, source: u32, destination: u32) -> SearchPass {
        let mut pass = self.pass(self.chain, program, source);
        pass.job.destination = destination;
        pass
    }

    /// Makes a pass list the hits of a tail, with the siblings from `first_sibling` on. The hits
    /// are numbered as [`listed_guess`] decodes them.
    fn listing(&self, mut pass: SearchPass, tail: usize, first_sibling: usize) -> SearchPass {
        let job = &mut pass.job;
        let tails_before = tail - self.run.tails.start;
        let rows_before = tails_before * self.goal.guesses_per_pair() as usize + first_sibling;
        job.first_guess = rows_before as u32 * job.ticket.count;
        job.threshold = quads(&self.goal.tails[tail].threshold.0.map(Element::value));
        pass.probe = Some(Guess {
            tail,
            counter: self.run.counters.start + u64::from(job.ticket.probe),
            sibling: first_sibling + job.probe_sibling as usize,
        });
        pass
    }
}
