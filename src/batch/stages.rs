//! A device's batch pipelines. Each is compiled and self-tested when it is first needed.

use super::settings::Settings;
use super::source::{Source, inputs};
use super::stream::{Paced, Pool, Sink, Stream};
use super::types::words;
use super::work::{Task, Work};
use crate::gpu::pass::Stage;
use crate::gpu::{Gpu, adapter};
use crate::hasher::Engine;
use crate::kernel::{Driver, Entry, Kernel, NONCES, SPONGE, edges};
use crate::tip5::reference::squeeze;
use crate::{Digest, Element, Error, Options, Params, Puzzle, Result};
use std::sync::OnceLock;

/// The most nonces for which sixteen threads a hash end sooner than one.
const FEW_NONCES: usize = 2048;

#[derive(Debug)]
pub(crate) struct Stages {
    gpu: Gpu,
    sponge: Lazy,
    nonces: Lazy,
    few_nonces: Option<Lazy>,
    pool: Pool,
}

/// An entry point, and the kernels to try it with, best first.
#[derive(Debug)]
struct Lazy {
    entry: Entry,
    kernels: Vec<Kernel>,
    compiled: OnceLock<Result<Paced>>,
}

impl Stages {
    pub(crate) fn new(engine: &Engine, options: &Options) -> Self {
        let device = &engine.gpu.device;
        let mut others = adapter::allowed(device.features(), &device.limits(), options);
        others.retain(|other| options.kernel.is_none() && other.name != engine.kernel.name);
        let (mut kernels, shared): (Vec<_>, Vec<_>) =
            (others.iter()).partition(|kernel| kernel.threads_per_hash == 1);
        kernels.insert(0, engine.kernel);
        let lazy = |entry, kernels| Lazy {
            entry,
            kernels,
            compiled: OnceLock::new(),
        };
        Self {
            gpu: engine.gpu.clone(),
            sponge: lazy(SPONGE, kernels.clone()),
            nonces: lazy(NONCES, kernels),
            few_nonces: (!shared.is_empty()).then(|| lazy(NONCES, shared)),
            pool: Pool::default(),
        }
    }

    pub(super) async fn sponge(&self) -> Result<&Paced> {
        self.sponge.get(&self.gpu).await
    }

    pub(super) async fn nonces(&self, count: usize) -> Result<&Paced> {
        if let Some(few) = self.few_nonces.as_ref().filter(|_| count <= FEW_NONCES)
            && let Ok(paced) = few.get(&self.gpu).await
        {
            return Ok(paced);
        }
        self.nonces.get(&self.gpu).await
    }

    /// A stream whose pipeline suits this work.
    pub(super) async fn stream(&self, work: &Work<'_>, budget: u64) -> Result<Stream<'_>> {
        let paced = match work.task {
            Task::Nonce(_) => self.nonces(work.items.len()).await?,
            _ => self.sponge().await?,
        };
        let pool = &self.pool;
        Ok(Stream {
            paced,
            pool,
            budget,
        })
    }
}

impl Lazy {
    /// Calls that race here each compile, and the first to end is kept. A lack of memory and a
    /// lost device say nothing about a kernel, so they are not remembered.
    async fn get(&self, gpu: &Gpu) -> Result<&Paced> {
        let mut outcome = Err(Error::Unavailable("no kernel is allowed".into()));
        for kernel in self
            .kernels
            .iter()
            .filter(|_| self.compiled.get().is_none())
        {
            outcome = tested(gpu, kernel, &self.entry).await;
            match &outcome {
                Ok(_) | Err(Error::Unavailable(_)) => break,
                Err(error @ (Error::Refused(_) | Error::WrongResult(_))) => {
                    log::warn!("skipping kernel {} for batches: {error}", kernel.name);
                }
                Err(error) => return Err(error.clone()),
            }
        }
        (self.compiled.get_or_init(|| outcome).as_ref()).map_err(Error::clone)
    }
}

async fn tested(gpu: &Gpu, kernel: &Kernel, entry: &Entry) -> Result<Paced> {
    let paced = Paced::new(Stage::compile(gpu, kernel, entry).await?);
    let stream = Stream {
        paced: &paced,
        pool: &Pool::default(),
        budget: 256 << 10,
    };
    match entry.driver {
        Driver::Permute => test_sponge(stream).await?,
        Driver::Chain => test_nonces(stream).await?,
    }
    Ok(paced)
}

/// Edge states under both parameters, then each layout, with lengths on both sides of a block.
async fn test_sponge(stream: Stream<'_>) -> Result<()> {
    for params in [Params::NEPTUNE, Params::NOCKCHAIN] {
        let states = edges::states(params);
        let source = Source::Rows(words(&states), 16);
        agrees(stream, Work::new(Task::Permute, params, &source)).await?;
    }
    let states = edges::states(Params::NEPTUNE);
    let words = &words(&states)[..320];
    let ragged = inputs(32, |length| &words[length..2 * length]);
    for (task, source, folds) in [
        (Task::Pair, Source::Rows(words, 10), 2),
        (Task::Varlen, Source::Ragged(&ragged), 0),
        (
            Task::Varlen,
            Source::Columns(words.chunks_exact(24).collect(), 3),
            0,
        ),
    ] {
        let work = Work::new(task, Params::NEPTUNE, &source);
        agrees(stream, Work { folds, ..work }).await?;
    }
    Ok(())
}

/// Edge states, whose lanes past the nonce come with the puzzle, then every kind of link.
async fn test_nonces(stream: Stream<'_>) -> Result<()> {
    let states = edges::states(Params::NEPTUNE);
    let nonces: Vec<Digest> = states.iter().map(squeeze).collect();
    let chain = (Puzzle::builder().hash_varlen_after(&[Element::ONE; 5]))
        .hash_with_right(Digest::MAX)
        .permute()
        .build()?;
    let singles = (states.iter()).map(|state| Puzzle::single(Params::NEPTUNE, state));
    let source = Source::Rows(words(&nonces), 5);
    for puzzle in singles.chain([chain]).collect::<Vec<_>>() {
        let task = Task::Nonce(&puzzle);
        agrees(stream, Work::new(task, puzzle.params(), &source)).await?;
    }
    Ok(())
}

/// Fails unless every word of every level is the CPU's.
async fn agrees(stream: Stream<'_>, work: Work<'_>) -> Result<()> {
    let settings = Settings::default();
    let meter = &mut settings.meter(0);
    let size = work.items.len() * work.result_words();
    let mut levels: Vec<_> = (0..=work.folds).map(|up| vec![0; size >> up]).collect();
    let mut expected = levels.clone();
    let sink = Sink::Host(levels.iter_mut().map(Vec::as_mut_slice).collect());
    stream.run(&work, sink, meter).await?;
    work.run_on_cpu(&mut expected[0], meter)?;
    for (children, parents) in levels.iter().zip(&mut expected[1..]) {
        Work::new(Task::Pair, work.params, &Source::Rows(children, 10))
            .run_on_cpu(parents, meter)?;
    }
    match levels == expected {
        true => Ok(()),
        false => Err(Error::WrongResult("it failed a batch self-test".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Wait;
    use crate::gpu::testing::open;
    use crate::kernel::U32;

    #[test]
    fn kernels_that_fail_to_compile_or_are_wrong_give_way_to_the_next() {
        let (gpu, _) = open();
        let faulty = [U32.edited("fn fold", "fn"), U32.edited("0x7ffu", "0x7feu")];
        let outcome = |kernels: &[Kernel]| {
            let lazy = Lazy {
                entry: SPONGE,
                kernels: kernels.to_vec(),
                compiled: OnceLock::new(),
            };
            lazy.get(&gpu).wait().map(drop)
        };
        assert!(matches!(outcome(&faulty[..1]), Err(Error::Refused(_))));
        outcome(&[faulty[0], faulty[1], U32]).unwrap();
    }

    #[test]
    fn each_check_catches_its_fault() {
        let (gpu, _) = open();
        for (entry, from, to, cause) in [
            (SPONGE, "= job.ticket", "= 0u", "did not run"),
            (SPONGE, "_run, 1u)", "_run, 0u)", "ran 0 of 1 workgroups"),
            (
                SPONGE,
                "permute(s)",
                "mds(permute(s))",
                "another result on the CPU",
            ),
            (SPONGE, "* job.cell_gap", "* 0u", "another hash on the CPU"),
            (SPONGE, "input[at + 4u] =", "_ =", "self-test"),
            (NONCES, "output[at] =", "_ =", "self-test"),
        ] {
            let edited = entry.parts.concat().replace(from, to).leak();
            let parts = vec![&*edited].leak();
            let outcome = tested(&gpu, &U32, &Entry { parts, ..entry }).wait();
            let is_caught = matches!(&outcome, Err(Error::WrongResult(it)) if it.contains(cause));
            assert!(is_caught, "{from}: {:?}", outcome.map(drop));
        }
    }
}
