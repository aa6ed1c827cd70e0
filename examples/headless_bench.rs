//! Times a search on the best device and on the CPU, with no window.
//!
//!     cargo run --release --example headless_bench

use std::time::{Duration, Instant};
use tip5_gpu::{DeviceChoice, Digest, Hasher, Options, Puzzle, SearchOptions, Wait};

fn guesses_per_second(hasher: &Hasher, puzzle: &Puzzle) -> tip5_gpu::Result<f64> {
    let mut search = hasher.search(puzzle, Digest::ZERO, SearchOptions::new())?;
    let (began, mut guesses) = (Instant::now(), 0);
    while let Some(batch) = search.next().wait()? {
        guesses = batch.counters.end;
        if began.elapsed() > Duration::from_secs(3) {
            break;
        }
    }
    Ok(guesses as f64 / began.elapsed().as_secs_f64())
}

fn main() -> tip5_gpu::Result<()> {
    let puzzle = tip5_gpu::neptune::Template::example().puzzle(Digest::ZERO);
    for choice in [DeviceChoice::Auto, DeviceChoice::Cpu] {
        let hasher = Hasher::open(&Options::new().device(choice)).wait()?;
        let millions = guesses_per_second(&hasher, &puzzle)? / 1e6;
        let (name, kernel) = (&hasher.device().name, hasher.kernel());
        println!("{millions:9.3} M guesses/s  {name}, kernel {kernel}");
    }
    Ok(())
}
