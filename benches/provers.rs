//! The figures of `docs/performance.md`: a prover's batches beside `twenty-first` on all cores.
//!
//! `cargo bench --bench provers -- [--shrink BITS] [--budget MIB] [SECTION]...`
//!
//! The sections are `device`, `host`, `scaling`, `nonces` and `crossover`, and by default all
//! run. The full size needs 4 GB on the GPU, and 16 GB on the host.
//! `--shrink` divides the sizes by a power of two. Every result is compared with `twenty-first`'s.

#[allow(dead_code, reason = "the program's `bench` command uses the rest")]
#[path = "../src/bin/tip5-gpu/bench/chains.rs"]
mod chains;
#[path = "../src/bin/tip5-gpu/bench/tables.rs"]
mod tables;

use anyhow::{Result, ensure};
use clap::Parser;
use rayon::prelude::*;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use tables::{Input, WIDTH, cells, digests};
use tip5_gpu::wgpu::{self, BufferUsages as Usage};
use tip5_gpu::{BufferJob, BufferTable, DeviceChoice, Hasher, Options, Wait};
use twenty_first::prelude::{BFieldElement, Digest, MerkleTree, Tip5};

const PERMUTATIONS_PER_ROW: usize = WIDTH / 10 + 1;

#[derive(Parser)]
struct Args {
    #[arg(long, default_value = "0", value_parser = clap::value_parser!(u32).range(..=16))]
    shrink: u32,
    #[arg(long, default_value = "256")]
    budget: u32,
    #[arg(long)]
    kernel: Option<String>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
    #[arg(value_parser = ["device", "host", "scaling", "nonces", "crossover"])]
    sections: Vec<String>,
}

struct Bench {
    device: wgpu::Device,
    queue: wgpu::Queue,
    hasher: Hasher,
    rows: usize,
    leaves: usize,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let bench = Bench::open(&args)?;
    let (name, kernel) = (&bench.hasher.device().name, bench.hasher.kernel());
    println!(
        "{name}, kernel {kernel}, {} CPU threads",
        rayon::current_num_threads()
    );
    let wants = |name: &str| args.sections.is_empty() || args.sections.iter().any(|it| it == name);
    if wants("scaling") {
        bench.scaling()?;
    }
    if wants("nonces") {
        bench.nonces(1_000_000 >> args.shrink)?;
    }
    if wants("crossover") {
        bench.crossover(bench.leaves)?;
    }
    if wants("device") || wants("host") {
        let (cells, leaves) = (cells(bench.rows * WIDTH), digests(bench.leaves));
        if wants("device") {
            bench.rows_on_device(&cells)?;
            bench.tree_on_device(&leaves)?;
        }
        if wants("host") {
            bench.on_host(cells, leaves)?;
        }
    }
    Ok(())
}

/// The median seconds of some runs, and the last one's result. Dropping a result is not timed.
fn median<T>(runs: usize, mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let mut times = Vec::new();
    loop {
        let began = Instant::now();
        let result = work()?;
        times.push(began.elapsed().as_secs_f64());
        if times.len() == runs {
            times.sort_by(f64::total_cmp);
            return Ok((times[runs / 2], result));
        }
    }
}

/// The median seconds of each side, whose results must be equal.
fn race<T: PartialEq>(
    runs: usize,
    mut ours: impl FnMut() -> tip5_gpu::Result<T>,
    mut peer: impl FnMut() -> T,
) -> Result<[f64; 2]> {
    let (ours, peer) = (median(runs, || Ok(ours()?))?, median(runs, || Ok(peer()))?);
    ensure!(ours.1 == peer.1, "a result differs from twenty-first's");
    Ok([ours.0, peer.0])
}

fn report(name: &str, [ours, peer]: [f64; 2]) {
    let (ratio, [ours, peer]) = (peer / ours, [ours * 1e3, peer * 1e3]);
    println!("{name}: {ours:.2} ms, twenty-first {peer:.2} ms, {ratio:.1} ×");
}

/// The process's resident bytes, where the system tells them.
fn resident() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find(|line| line.starts_with("VmRSS:"))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? << 10)
}

impl Bench {
    fn open(args: &Args) -> Result<Self> {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
            flags: wgpu::InstanceFlags::empty(),
            ..wgpu::InstanceDescriptor::new_without_display_handle_from_env()
        });
        let best = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = instance.request_adapter(&best).wait()?;
        let wide = wgpu::Features::SHADER_INT64 | wgpu::Features::SHADER_F64;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features() & wide,
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = adapter.request_device(&descriptor).wait()?;
        let options = args.kernel.iter().fold(Options::new(), Options::kernel);
        let hasher = Hasher::from_device(&device, &queue, &options).wait()?;
        hasher.warm_up().wait()?;
        Ok(Self {
            device,
            queue,
            hasher: hasher.with_memory_budget(u64::from(args.budget) << 20)?,
            rows: 1 << (22 - args.shrink),
            leaves: 1 << (24 - args.shrink),
        })
    }

    /// A storage buffer of `skip` zero words and then these elements.
    fn upload(
        &self,
        skip: usize,
        elements: impl Iterator<Item = BFieldElement>,
        len: usize,
    ) -> Result<wgpu::Buffer> {
        let buffer = self.buffer(skip + len, Usage::STORAGE | Usage::COPY_SRC);
        let (mut words, mut offset) = (elements.map(|it| it.raw_u64()), 8 * skip as u64);
        let mut part = Vec::new();
        while offset < buffer.size() {
            part.clear();
            part.extend(words.by_ref().take(1 << 19));
            self.queue
                .write_buffer(&buffer, offset, bytemuck::cast_slice(&part));
            self.queue.submit([]);
            self.device.poll(wgpu::PollType::wait_indefinitely())?;
            offset += 8 * part.len() as u64;
        }
        Ok(buffer)
    }

    fn buffer(&self, words: usize, usage: Usage) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 8 * words as u64,
            usage: usage | Usage::COPY_DST,
            mapped_at_creation: false,
        })
    }

    fn read_digest(&self, buffer: &wgpu::Buffer, index: usize) -> Result<Digest> {
        let readback = self.buffer(5, Usage::MAP_READ);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(buffer, 40 * index as u64, &readback, 0, 40);
        encoder.map_buffer_on_submit(&readback, wgpu::MapMode::Read, .., drop);
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        let words: [u64; 5] = bytemuck::pod_read_unaligned(&readback.get_mapped_range(..)?);
        Ok(Digest(words.map(BFieldElement::from_raw_u64)))
    }

    /// Wall-clock, from recording to the end of the job's check.
    fn time_job(&self, name: &str, job: &BufferJob, permutations: usize) -> Result<()> {
        let (seconds, ()) = median(21, || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            job.record(&mut encoder);
            self.queue.submit([encoder.finish()]);
            Ok(job.check().wait()?)
        })?;
        let rate = permutations as f64 / seconds / 1e9;
        println!(
            "{name}, on the GPU: {:.2} ms, {rate:.3} G permutations/s",
            seconds * 1e3
        );
        Ok(())
    }

    /// The same four buffers are read first as rows, and then as columns.
    fn rows_on_device(&self, cells: &[BFieldElement]) -> Result<()> {
        let upload = |part: &[BFieldElement]| self.upload(0, part.iter().copied(), part.len());
        let buffers = Result::<Vec<_>>::from_iter(cells.chunks(cells.len() / 4).map(upload))?;
        let slices: Vec<_> = buffers.iter().map(|buffer| buffer.slice(..)).collect();
        let output = self.buffer(5 * self.rows, Usage::STORAGE | Usage::COPY_SRC);
        for (name, table, [row_step, cell_step]) in [
            (
                "rows",
                BufferTable::from_rows(&slices, WIDTH as u64)?,
                [WIDTH, 1],
            ),
            (
                "columns",
                BufferTable::from_columns(&slices, self.rows as u64)?,
                [1, self.rows],
            ),
        ] {
            let job = self
                .hasher
                .prepare_hash_rows(&table, output.slice(..))
                .wait()?;
            self.time_job(name, &job, self.rows * PERMUTATIONS_PER_ROW)?;
            for row in (0..self.rows).rev().step_by(self.rows / 50) {
                let row_cells = cells[row * row_step..]
                    .iter()
                    .step_by(cell_step)
                    .take(WIDTH);
                let expected = Tip5::hash_varlen(&Vec::from_iter(row_cells.copied()));
                ensure!(
                    self.read_digest(&output, row)? == expected,
                    "row {row} is wrong"
                );
            }
        }
        Ok(())
    }

    fn tree_on_device(&self, leaves: &[Digest]) -> Result<()> {
        let words = 5 * leaves.len();
        let nodes = self.upload(words, leaves.iter().flat_map(|leaf| leaf.0), words)?;
        let job = self.hasher.prepare_merkle_tree(nodes.slice(..)).wait()?;
        self.time_job("tree", &job, leaves.len() - 1)?;
        let root = MerkleTree::par_frugal_root(leaves)?;
        ensure!(self.read_digest(&nodes, 1)? == root, "the root is wrong");
        Ok(())
    }

    fn on_host(&self, cells: Vec<BFieldElement>, leaves: Vec<Digest>) -> Result<()> {
        let hasher = &self.hasher;
        let whole_tree = race(
            9,
            || Ok(hasher.merkle_tree(&leaves).wait()?.root()),
            || MerkleTree::par_new(&leaves).map_or(Digest::default(), |tree| tree.root()),
        );
        report("whole tree, host to host", whole_tree?);
        for (name, input, count) in [
            ("rows, host to host", Input::Rows(cells), self.rows),
            ("root, from the host", Input::Leaves(leaves), self.leaves),
        ] {
            report(
                name,
                race(9, || input.ours(hasher, count), || input.peer(count))?,
            );
        }
        Ok(())
    }

    /// Ten times the rows and sixteen times the leaves. So that 34 GB of table need not exist,
    /// its columns are overlapping slices of one array.
    fn scaling(&self) -> Result<()> {
        let cells = cells(10 * self.rows + WIDTH);
        for rows in [self.rows, self.rows, 10 * self.rows] {
            let columns: Vec<_> = (0..WIDTH).map(|index| &cells[index..][..rows]).collect();
            let hash = |hasher: &Hasher| hasher.hash_rows_of_columns(&columns).wait();
            let last = Tip5::hash_varlen(&cells[rows - 1..][..WIDTH]);
            let is_right = self.watch(&format!("{rows} rows"), hash)?[rows - 1] == last;
            ensure!(is_right, "the last row is wrong");
        }
        drop(cells);
        // Sixteen copies of one tree have a root that the CPU finds at little cost.
        let tree = digests(self.leaves);
        let root = MerkleTree::par_frugal_root(&tree)?;
        let copy = |index: usize| tree[index % tree.len()];
        let leaves: Vec<_> = (0..16 * tree.len()).into_par_iter().map(copy).collect();
        for copies in [1, 16] {
            let leaves = &leaves[..copies * tree.len()];
            let hash = |hasher: &Hasher| Ok(vec![hasher.merkle_root(leaves).wait()?]);
            let expected = MerkleTree::par_frugal_root(&vec![root; copies])?;
            let is_right = self.watch(&format!("{} leaves", leaves.len()), hash)? == [expected];
            ensure!(is_right, "the root is wrong");
        }
        Ok(())
    }

    /// Prints a call's time and the most memory that it added to the process, less its result.
    /// The first call allocates the buffers that later ones reuse.
    fn watch(
        &self,
        name: &str,
        hash: impl Fn(&Hasher) -> tip5_gpu::Result<Vec<Digest>>,
    ) -> Result<Vec<Digest>> {
        let allocated = || {
            self.device
                .generate_allocator_report()
                .map(|it| it.total_allocated_bytes)
        };
        let (before, is_over) = (resident().unwrap_or(0), AtomicBool::new(false));
        let sample = || {
            let mut peaks = [0; 2];
            loop {
                let is_last = is_over.load(Relaxed);
                let now = [resident(), allocated()].map(|bytes| bytes.unwrap_or(0));
                peaks = [0, 1].map(|i| now[i].max(peaks[i]));
                if is_last {
                    return peaks;
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        };
        let (timed, peaks) = std::thread::scope(|scope| {
            let sampler = scope.spawn(sample);
            let timed = median(1, || Ok(hash(&self.hasher)?));
            is_over.store(true, Relaxed);
            (timed, sampler.join().unwrap_or_default())
        });
        let (seconds, digests) = timed?;
        let added = peaks[0].saturating_sub(before + 40 * digests.len() as u64);
        let (added, buffers) = (added >> 20, peaks[1] >> 20);
        println!(
            "{name}: {:.0} ms, process +{added} MiB beyond the result, wgpu's buffers {buffers} MiB",
            seconds * 1e3
        );
        Ok(digests)
    }

    fn nonces(&self, count: usize) -> Result<()> {
        let (chain, nonces) = (chains::KERNEL_MAST, digests(count));
        let puzzle = chain.puzzle()?;
        let ours = || self.hasher.hash_nonces(&puzzle, &nonces).wait();
        let times = race(11, ours, || chain.peer_hashes(&nonces, 1))?;
        report(&format!("fast_kernel_mast_hash of {count} nonces"), times);
        Ok(())
    }

    /// Each power of two, on a hasher that chooses between the GPU and the CPU. Small sizes are
    /// also timed on each of those alone.
    fn crossover(&self, most: usize) -> Result<()> {
        const SMALL: usize = 1 << 17;
        let open = |device| Hasher::open(&Options::new().device(device)).wait();
        let (either, cpu) = (open(DeviceChoice::Auto)?, open(DeviceChoice::Cpu)?);
        let hashers = [&either, &self.hasher, &cpu];
        let (rows, leaves) = (
            Input::Rows(cells(most * WIDTH)),
            Input::Leaves(digests(most)),
        );
        for (name, input) in [("rows", rows), ("leaves to a root", leaves)] {
            println!("{name}: µs in twenty-first; speed-up by choice, on the GPU, on the CPU");
            for count in (8..=most.ilog2()).map(|bits| 1 << bits) {
                let (runs, sides) = if count <= SMALL { (21, 3) } else { (3, 1) };
                let (peer, expected) = median(runs, || Ok(input.peer(count)))?;
                print!("{count:9} {:9.0}", peer * 1e6);
                for hasher in &hashers[..sides] {
                    let (ours, result) = median(runs, || Ok(input.ours(hasher, count)?))?;
                    ensure!(result == expected, "a result differs from twenty-first's");
                    print!(" {:6.2}", peer / ours);
                }
                println!();
            }
        }
        Ok(())
    }
}
