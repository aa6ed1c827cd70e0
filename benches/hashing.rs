//! Criterion benchmarks on the best device, beside `twenty-first` on all cores.

#[allow(dead_code, reason = "the program's `bench` command uses the rest")]
#[path = "../src/bin/tip5-gpu/bench/chains.rs"]
mod chains;
#[path = "../src/bin/tip5-gpu/bench/tables.rs"]
mod tables;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use tables::{Input, WIDTH, cells, digests};
use tip5_gpu::{Digest, Hasher, Options, SearchOptions, Wait};
use twenty_first::prelude as peer;

/// Times two ways to do `count` items, once their results have been found equal.
fn compare<T: PartialEq>(
    criterion: &mut Criterion,
    (name, count): (&str, usize),
    ours: impl Fn() -> tip5_gpu::Result<T>,
    theirs: impl Fn() -> T,
) {
    let ours = || ours().expect("the hasher failed");
    let agrees = std::cell::LazyCell::new(|| ours() == theirs());
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group.throughput(Throughput::Elements(count as u64));
    let sides: [(&str, &dyn Fn() -> T); 2] = [("tip5-gpu", &ours), ("twenty-first", &theirs)];
    for (side, work) in sides {
        group.bench_function(BenchmarkId::new(side, count), |bencher| {
            assert!(*agrees, "{name} differs from twenty-first's");
            bencher.iter(work);
        });
    }
    group.finish();
}

/// From nonces in host memory to digests there.
fn kernel_mast_hash(criterion: &mut Criterion, hasher: &Hasher) -> tip5_gpu::Result<()> {
    let puzzle = chains::KERNEL_MAST.puzzle()?;
    for count in [1000, 1_000_000] {
        let nonces = digests(count);
        let ours = || hasher.hash_nonces(&puzzle, &nonces).wait();
        let theirs = || chains::KERNEL_MAST.peer_hashes(&nonces, 1);
        compare(criterion, ("fast_kernel_mast_hash", count), ours, theirs);
    }
    Ok(())
}

/// A whole search for block hashes, from its first small batch to its last hit.
fn search(criterion: &mut Criterion, hasher: &Hasher) -> tip5_gpu::Result<()> {
    const COUNT: u64 = 1_000_000;
    let puzzle = chains::GUESS_PLAIN.puzzle()?;
    let threshold = Digest::threshold(100_000.try_into().expect("it is not zero"));
    let nonce = |counter| peer::Digest::new([counter, 0, 0, 0, 0].map(peer::BFieldElement::new));
    let nonces: Vec<_> = (0..COUNT).map(nonce).collect();
    let ours = || {
        let search = hasher.search(&puzzle, threshold, SearchOptions::new().counters(0..COUNT))?;
        let hits = search.all_hits().wait()?;
        Ok(hits.iter().map(|hit| hit.hash.into()).collect())
    };
    let theirs = || {
        let mut hashes = chains::GUESS_PLAIN.peer_hashes(&nonces, 1);
        hashes.retain(|hash| *hash <= threshold.into());
        hashes
    };
    compare(criterion, ("search", nonces.len()), ours, theirs);
    Ok(())
}

fn batches(criterion: &mut Criterion, hasher: &Hasher) {
    for (name, count, input) in [
        ("rows", 1 << 17, Input::Rows(cells(WIDTH << 17))),
        ("merkle_root", 1 << 20, Input::Leaves(digests(1 << 20))),
    ] {
        let (ours, theirs) = (|| input.ours(hasher, count), || input.peer(count));
        compare(criterion, (name, count), ours, theirs);
    }
}

fn main() -> tip5_gpu::Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let hasher = Hasher::open(&Options::new()).wait()?;
    eprintln!(
        "using {:?} with kernel {}",
        hasher.device().name,
        hasher.kernel()
    );
    kernel_mast_hash(&mut criterion, &hasher)?;
    search(&mut criterion, &hasher)?;
    batches(&mut criterion, &hasher);
    criterion.final_summary();
    Ok(())
}
