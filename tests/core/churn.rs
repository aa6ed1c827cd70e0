//! Devices that open and close on many threads at once, as they do when a rig's cards restart.

use std::sync::mpsc::{Sender, channel};
use tip5_gpu::{DeviceChoice, Digest, Hasher, Options, Puzzle, SearchOptions, Wait, wgpu};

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

/// It lies in the device, and says whether that was dropped by a poller.
struct Witness(Sender<bool>);

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = (self.0).send(std::thread::current().name() == Some("tip5-gpu poller"));
    }
}

/// Only a poller keeps a release clear of NVIDIA's deadlock, so it must hold the last handle.
#[test]
fn the_poller_releases_the_device_whatever_is_dropped_last() {
    let options = Options::new()
        .device(DeviceChoice::Index(0))
        .kernel("u32-f32");
    for last in ["hasher", "search", "job"] {
        let opener = Hasher::open(&options).wait().unwrap();
        let (device, queue) = opener.wgpu_device().unwrap();
        let (witness, report) = channel();
        let witness = Witness(witness);
        device.set_device_lost_callback(move |_, _| _ = &witness);
        let hasher = Hasher::from_device(device, queue, &options).wait().unwrap();
        let puzzle = Puzzle::builder().hash_varlen().build().unwrap();
        let mut search = hasher
            .search(&puzzle, Digest::ZERO, SearchOptions::new())
            .unwrap();
        search.next().wait().unwrap();
        let states = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 128,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        });
        let job = hasher.prepare_permute(states.slice(..)).wait().unwrap();
        drop((states, opener));
        match last {
            "hasher" => drop((search, job, hasher)),
            "search" => drop((job, hasher, search)),
            _ => drop((hasher, search, job)),
        }
        assert_eq!(report.try_recv(), Ok(true), "with the {last} last");
    }
}
