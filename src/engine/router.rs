//! Decides whether a batch will end sooner on the GPU or on the CPU, the two *sides*. The caller
//! supplies the timings, so this reads no clock.
//!
//! Batches of about the same size form a *class*. A rough model gives the first answer for each
//! class. The times of real batches then replace the model, so the answer suits any pair of
//! devices.

use std::collections::HashMap;

/// The fixed cost of a GPU call. This and the next two are the model of a GPU, in seconds. They are
/// optimistic, as the CPU's nominal rate is, so that where the two sides are close, both get tried.
const CALL_TIME: f64 = 3e-4;
const TIME_PER_WORD: f64 = 4e-10;
const TIME_PER_PERMUTATION_OF_ONE_THREAD: f64 = 1e-5;
/// The seconds that a GPU must be expected to save before its shader is compiled.
const WORTH_COMPILING: f64 = 0.05;
/// The slower side gets a batch again, as a *try*, once the faster has worked this many times as
/// long as the try should take. So tries cost about 2%, and a side that was only busy for a while
/// gets its batches back.
const WORK_PER_TRY: f64 = 50.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Gpu,
    Cpu,
}

/// The size of a batch, which is not empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub(super) items: u64,
    pub(super) permutations: u64,
    pub(super) words_in: u64,
    pub(super) words_out: u64,
    /// The threads that the CPU would use.
    pub(super) threads: usize,
}

/// What is known about one class: the batches whose items, permutations, input and output each lie
/// between the same two powers of two.
#[derive(Debug)]
struct Class {
    /// The seconds for one permutation in each side's last two batches, indexed by `Side`.
    recent: [[f64; 2]; 2],
    /// The seconds that the faster side has been given since the slower one's last try.
    since_try: f64,
}

#[derive(Debug)]
pub(super) struct Router {
    /// The GPU's permutations a second.
    gpu_rate: f64,
    /// The permutations a second of one CPU thread.
    thread_rate: f64,
    classes: HashMap<[u32; 4], Class>,
    /// The seconds that the GPU would have saved so far, had its shader been compiled.
    missed_savings: f64,
}

impl Router {
    pub(super) fn new(gpu_rate: f64, thread_rate: f64) -> Self {
        Self {
            gpu_rate,
            thread_rate,
            classes: HashMap::new(),
            missed_savings: 0.0,
        }
    }

    /// Chooses the side for a batch. `is_compiled` says whether the GPU's shader for it is ready.
    pub(super) fn choose(&mut self, load: Load, is_compiled: bool) -> Side {
        let class = self.class(load);
        // The better of two times hides a batch that had to allocate, or was interrupted.
        let [gpu, cpu] = class
            .recent
            .map(|[a, b]| a.min(b) * load.permutations as f64);
        if !is_compiled {
            self.missed_savings += (cpu - gpu).max(0.0);
            let is_worth_it = gpu < cpu && self.missed_savings >= WORTH_COMPILING;
            return if is_worth_it { Side::Gpu } else { Side::Cpu };
        }
        let is_try = class.since_try >= WORK_PER_TRY * gpu.max(cpu);
        class.since_try = match is_try {
            true => 0.0,
            false => class.since_try + gpu.min(cpu),
        };
        // Take the faster side, or the slower one for a try.
        if (gpu < cpu) != is_try {
            Side::Gpu
        } else {
            Side::Cpu
        }
    }

    pub(super) fn record(&mut self, load: Load, side: Side, seconds_per_permutation: f64) {
        let recent = &mut self.class(load).recent[side as usize];
        *recent = [recent[1], seconds_per_permutation];
    }

    /// The class of this load. A new class starts with the model's estimates as its timings.
    fn class(&mut self, load: Load) -> &mut Class {
        let sizes = [load.items, load.permutations, load.words_in, load.words_out];
        let permutations = load.permutations as f64;
        let serial = permutations / load.items as f64 * TIME_PER_PERMUTATION_OF_ONE_THREAD;
        let copying = (load.words_in + load.words_out) as f64 * TIME_PER_WORD;
        let gpu = CALL_TIME + copying + serial.max(permutations / self.gpu_rate);
        let cpu = permutations / (self.thread_rate * load.threads as f64);
        let class = self.classes.entry(sizes.map(|size| size.max(1).ilog2()));
        class.or_insert(Class {
            recent: [gpu, cpu].map(|seconds| [seconds / permutations; 2]),
            since_try: 0.0,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rows of 100 elements.
    fn rows(items: u64) -> Load {
        Load {
            items,
            permutations: 11 * items,
            words_in: 100 * items,
            words_out: 5 * items,
            threads: 16,
        }
    }

    /// Routes batches that take these seconds on the GPU and the CPU, and returns their times.
    fn run(router: &mut Router, load: Load, seconds: [f64; 2], count: usize) -> Vec<f64> {
        let batch = |_| {
            let side = router.choose(load, true);
            router.record(
                load,
                side,
                seconds[side as usize] / load.permutations as f64,
            );
            seconds[side as usize]
        };
        (0..count).map(batch).collect()
    }

    #[test]
    fn any_pair_of_devices_soon_gets_the_faster_at_every_size() {
        // Each case is a GPU call's fixed seconds, the GPU's permutations a second, and the whole
        // CPU's.
        for (call, gpu_rate, cpu_rate) in [(6e-4, 25e7, 4e7), (5e-3, 2e7, 6e7), (1e-3, 1e8, 5e6)] {
            let mut router = Router::new(gpu_rate, 6e6);
            for load in (8..=24).map(|bits| rows(1 << bits)) {
                let work = load.permutations as f64;
                let seconds = [call + work / gpu_rate, work / cpu_rate];
                let best = seconds[0].min(seconds[1]);
                let times = run(&mut router, load, seconds, 21_000);
                assert_eq!(times[4..9], [best; 5], "{load:?}");
                let in_the_long_run = times[1000..].iter().sum::<f64>() / 20_000.0;
                assert!(in_the_long_run < 1.03 * best, "{load:?}");
            }
        }
    }

    #[test]
    fn a_gpu_that_was_busy_gets_its_batches_back() {
        let mut router = Router::new(3e9, 6e6);
        let load = rows(1 << 16);
        assert_eq!(run(&mut router, load, [0.1, 0.02], 9)[8], 0.02);
        assert_eq!(run(&mut router, load, [0.004, 0.02], 300)[299], 0.004);
    }

    #[test]
    fn a_shader_is_compiled_only_when_it_pays() {
        let router = || Router::new(3e9, 6e6);
        assert_eq!(router().choose(rows(1 << 22), false), Side::Gpu);
        let mut router = router();
        assert!((0..10_000).all(|_| router.choose(rows(256), false) == Side::Cpu));
        let first_on_gpu = (0..100).position(|_| router.choose(rows(1 << 16), false) == Side::Gpu);
        assert!(matches!(first_on_gpu, Some(5..20)), "{first_on_gpu:?}");
    }
}
