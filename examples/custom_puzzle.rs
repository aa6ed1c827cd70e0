//! Defines a proof of work as a chain of hashes, and finds a nonce for it.

use std::num::NonZeroU128;
use tip5_gpu::{Digest, Element, Hasher, Options, Params, Puzzle, SearchOptions, Wait};

const DIFFICULTY: NonZeroU128 = NonZeroU128::new(20_000).unwrap();

fn main() -> tip5_gpu::Result<()> {
    // The hash of a nonce is hash_pair(parent, hash_varlen(header ‖ nonce)).
    let header: Vec<Element> = (1..=20).map(Element::new).collect();
    let parent = Params::NEPTUNE.hash_varlen(&[]);
    let chain = Puzzle::builder().hash_varlen_after(&header);
    let puzzle = chain.hash_with_left(parent).build()?;

    let hasher = Hasher::open(&Options::new()).wait()?;
    let threshold = Digest::threshold(DIFFICULTY);
    let mut search = hasher.search(&puzzle, threshold, SearchOptions::new())?;
    while let Some(batch) = search.next().wait()? {
        if let Some(hit) = batch.hits.first() {
            println!("counter {} hashes to {}", hit.counter, hit.hash);
            let hashes = hasher.hash_nonces(&puzzle, &[hit.nonce]).wait()?;
            assert_eq!(hashes, [hit.hash]);
            break;
        }
    }
    Ok(())
}
