//! Devices that open and close on many threads at once, as they do when a rig's cards restart.

use tip5_gpu::{DeviceChoice, Digest, Hasher, Options, Puzzle, SearchOptions, Wait};

fn open_and_close_together(devices: usize, rounds: usize) {
    let puzzle = Puzzle::builder().hash_varlen().build().unwrap();
    let one_life = || {
        let options = Options::new().device(DeviceChoice::Index(0));
        let hasher = Hasher::open(&options.kernel("u32-f32")).wait().unwrap();
        let search = hasher.search(&puzzle, Digest::MAX, SearchOptions::new().counters(0..1));
        let hits = search.unwrap().all_hits().wait().unwrap();
        assert_eq!(hits[0].hash, puzzle.hash(hits[0].nonce));
    };
    for round in 1..=rounds {
        std::thread::scope(|scope| {
            for _ in 0..devices {
                scope.spawn(one_life);
            }
        });
        println!("round {round}");
    }
}

#[test]
fn a_few_devices_open_and_close_together() {
    open_and_close_together(3, 2);
}

#[test]
#[ignore = "it takes minutes, and is meant for NVIDIA's driver"]
fn a_dozen_devices_open_and_close_together_a_hundred_times() {
    open_and_close_together(12, 100);
}
