//! Threads and clocks for the real code to run on.
//!
//! Each thread is a coroutine, and runs until it waits. Time stands still meanwhile, and then jumps
//! to the moment at which the next thread is due. So a history is quick, and the same every time.

use crate::Result;
use crate::miner::lock;
use crate::miner::runtime::{Bell, Joiner, Runtime, ThreadBody};
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const STACK_BYTES: usize = 512 << 10;
/// Threads that wake each other this often while no time passes will never stop.
const MAX_TURNS_AT_ONCE: usize = 20_000;
/// What the wall clock shows at the start of a history, in milliseconds since 1970.
const EPOCH: u64 = 1_800_000_000_000;

/// One run of one machine's program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ProcessId {
    pub(super) machine: usize,
    pub(super) run: u32,
}

/// A thread's place in the queue: when it is due, and a serial number. Of threads that are due at
/// the same time, the one that was queued first runs first.
type QueueKey = (Duration, u64);

struct SimulatedThread {
    process: ProcessId,
    queue_key: QueueKey,
    /// `None` while the thread runs, and after it has ended.
    coroutine: Option<Coroutine<(), Duration, ()>>,
}

#[derive(Default)]
struct Scheduler {
    threads: Vec<SimulatedThread>,
    queue: BTreeMap<QueueKey, usize>,
    queued: u64,
    /// The stacks of threads that have ended. Getting one from the system is slow.
    stacks: Vec<DefaultStack>,
}

impl Scheduler {
    fn wake_at(&mut self, thread: usize, time: Duration) {
        self.queued += 1;
        self.queue.remove(&self.threads[thread].queue_key);
        self.threads[thread].queue_key = (time, self.queued);
        self.queue.insert((time, self.queued), thread);
    }
}

thread_local! {
    static NOW: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static SCHEDULER: RefCell<Scheduler> = RefCell::default();
    /// The thread that is running, and its means to stop running.
    static RUNNING: Cell<usize> = const { Cell::new(0) };
    static YIELDER: Cell<*const Yielder<(), Duration>> = const { Cell::new(std::ptr::null()) };
}

/// The time since the history began.
pub(super) fn now() -> Duration {
    NOW.get()
}

pub(super) fn wall_clock() -> u64 {
    EPOCH + now().as_millis() as u64
}

pub(super) fn running_process() -> ProcessId {
    SCHEDULER.with_borrow(|it| it.threads[RUNNING.get()].process)
}

/// Lets the other threads run for this long, or until this one is woken.
pub(super) fn sleep(time: Duration) {
    let yielder = YIELDER.take();
    // A relay's requests are answered with no yielder set, so a request that waits fails here.
    assert!(
        !yielder.is_null(),
        "invariant 6: a request to a relay waits"
    );
    // SAFETY: the pointer is set only while the coroutine that it belongs to is running, and a
    // coroutine's yielder lives as long as its body.
    unsafe { &*yielder }.suspend(now().saturating_add(time));
    YIELDER.set(yielder);
}

/// Runs `code`, and panics if it waits.
pub(super) fn without_waiting<T>(code: impl FnOnce() -> T) -> T {
    let yielder = YIELDER.take();
    let result = code();
    YIELDER.set(yielder);
    result
}

/// Runs every thread that is due by this time.
pub(super) fn run_until(end: Duration) {
    let mut turns_at_once = 0;
    while let Some((time, thread, mut coroutine)) = take_next_due(end) {
        turns_at_once = if time > now() { 0 } else { turns_at_once + 1 };
        assert!(turns_at_once < MAX_TURNS_AT_ONCE, "the threads spin");
        NOW.set(time);
        RUNNING.set(thread);
        let result = coroutine.resume(());
        YIELDER.take();
        SCHEDULER.with_borrow_mut(|scheduler| match result {
            CoroutineResult::Yield(due) => {
                scheduler.threads[thread].coroutine = Some(coroutine);
                scheduler.wake_at(thread, due);
            }
            CoroutineResult::Return(()) => scheduler.stacks.push(coroutine.into_stack()),
        });
    }
    NOW.set(end);
}

fn take_next_due(end: Duration) -> Option<(Duration, usize, Coroutine<(), Duration, ()>)> {
    SCHEDULER.with_borrow_mut(|scheduler| {
        loop {
            let first = scheduler.queue.first_entry()?;
            let (time, _) = *first.key();
            if time > end {
                return None;
            }
            let thread = first.remove();
            if let Some(coroutine) = scheduler.threads[thread].coroutine.take() {
                return Some((time, thread, coroutine));
            }
        }
    })
}

/// Ends these processes' threads wherever they are waiting, as SIGKILL would.
pub(super) fn kill(is_doomed: impl Fn(ProcessId) -> bool) {
    let doomed: Vec<_> = SCHEDULER.with_borrow_mut(|scheduler| {
        let threads = scheduler.threads.iter_mut();
        let threads = threads.filter(|thread| is_doomed(thread.process));
        threads.filter_map(|it| it.coroutine.take()).collect()
    });
    for mut coroutine in doomed {
        // Unwinding frees the thread's memory. What its destructors send reaches only threads that
        // are killed too.
        coroutine.force_unwind();
        SCHEDULER.with_borrow_mut(|scheduler| scheduler.stacks.push(coroutine.into_stack()));
    }
}

/// Ends every thread, and sets the clock back for the next history.
pub(super) fn reset() {
    YIELDER.take();
    kill(|_| true);
    SCHEDULER.with_borrow_mut(|scheduler| {
        scheduler.threads.clear();
        scheduler.queue.clear();
    });
    NOW.set(Duration::ZERO);
}

pub(super) struct SimulatedRuntime {
    process: ProcessId,
    started: Duration,
}

impl SimulatedRuntime {
    pub(super) fn new(process: ProcessId) -> Self {
        let started = now();
        Self { process, started }
    }
}

impl Runtime for SimulatedRuntime {
    fn now(&self) -> Duration {
        now() - self.started
    }

    fn wall_clock(&self) -> u64 {
        wall_clock()
    }

    fn random(&self) -> u32 {
        100 * self.process.run + self.process.machine as u32
    }

    fn spawn(&self, _: &str, body: ThreadBody) -> Result<Joiner> {
        SCHEDULER.with_borrow_mut(|scheduler| {
            let stack = scheduler.stacks.pop();
            let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).unwrap());
            let coroutine = Coroutine::with_stack(stack, |yielder, ()| {
                YIELDER.set(yielder);
                body().expect("no simulated source is set up wrongly");
            });
            scheduler.threads.push(SimulatedThread {
                process: self.process,
                queue_key: (Duration::ZERO, 0),
                coroutine: Some(coroutine),
            });
            scheduler.wake_at(scheduler.threads.len() - 1, now());
        });
        // A history learns of a miner's end from its last event, and joins no thread.
        Ok(Box::new(|| Ok(())))
    }

    fn bell(&self) -> Arc<dyn Bell> {
        Arc::new(SimulatedBell::default())
    }
}

#[derive(Default)]
struct SimulatedBell(Mutex<BellState>);

#[derive(Default)]
struct BellState {
    was_rung: bool,
    waiting_thread: Option<usize>,
}

impl Bell for SimulatedBell {
    fn ring(&self) {
        let mut state = lock(&self.0);
        state.was_rung = true;
        if let Some(thread) = state.waiting_thread.take() {
            SCHEDULER.with_borrow_mut(|scheduler| scheduler.wake_at(thread, now()));
        }
    }

    fn wait(&self, limit: Duration) {
        if !lock(&self.0).was_rung {
            lock(&self.0).waiting_thread = Some(RUNNING.get());
            sleep(limit);
        }
        *lock(&self.0) = BellState::default();
    }
}
