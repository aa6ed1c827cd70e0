//! Chunks, budgets, progress and failure, under limits that are forced small.

use crate::fixtures::*;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::task::{Context, Waker};
use tip5_gpu::{Error, Hasher, Progress, Puzzle, Table, Wait, wgpu};
use twenty_first::prelude::{Digest, Tip5};

/// The least budget on the GPU and on the CPU, and a device with tiny bindings and dispatches.
fn tight() -> [Hasher; 3] {
    let least = |hasher: &Hasher| hasher.with_memory_budget(LEAST_BUDGET).unwrap();
    let cpu = EVERY_KERNEL.last().unwrap();
    [least(&EVERY_KERNEL[0]), least(cpu), CRAMPED.hasher.clone()]
}

/// With the least budget a chunk holds 297 pairs or nonces, and a cramped one holds 409.
#[test]
fn counts_on_both_sides_of_a_chunk() {
    let puzzle = Puzzle::builder().hash_varlen().build().unwrap();
    for hasher in tight() {
        for count in [1, 296, 297, 298, 408, 409, 410, 594, 595, 2000] {
            let leafs = digests(count as u64, 2 * count);
            let pairs = leafs.as_chunks().0;
            let hashed = hasher.hash_pair_many(pairs).wait().unwrap();
            assert_eq!(hashed, Tip5::hash_pair_many(pairs));
            let hashed = hasher.hash_nonces(&puzzle, &leafs[..count]).wait().unwrap();
            assert_eq!(hashed, row_hashes(&flat(&leafs[..count]), 5));
        }
    }
}

#[test]
fn tables_and_states_in_many_chunks() {
    let cells = elements(1, 33 * 1600);
    let columns: Vec<_> = cells.chunks(1600).collect();
    let states = cells.as_chunks().0;
    let permuted = EVERY_KERNEL.last().unwrap().permute_many(states).wait();
    for hasher in tight() {
        let hashed = hasher.hash_rows_of_columns(&columns).wait().unwrap();
        assert_eq!(hashed, Tip5::hash_rows_of_columns(&columns));
        let table = Table::from_rows(&cells, 33).unwrap();
        assert_eq!(
            hasher.hash_rows(&table).wait().unwrap(),
            row_hashes(&cells, 33)
        );
        assert_eq!(
            &hasher.permute_many(states).wait().unwrap(),
            permuted.as_ref().unwrap()
        );
    }
}

/// Enough for the copies to be shared among threads, in each layout.
#[test]
fn large_chunks() {
    let (hasher, cells) = (&EVERY_KERNEL[0], elements(2, 49 << 13));
    let columns: Vec<_> = cells.chunks(1 << 13).collect();
    let inputs: Vec<_> = cells.chunks(49).collect();
    let hashed = hasher.hash_rows_of_columns(&columns).wait().unwrap();
    assert_eq!(hashed, Tip5::hash_rows_of_columns(&columns));
    let (table, expected) = (
        Table::from_rows(&cells, 49).unwrap(),
        row_hashes(&cells, 49),
    );
    assert_eq!(hasher.hash_varlen_many(&inputs).wait().unwrap(), expected);
    assert_eq!(hasher.hash_rows(&table).wait().unwrap(), expected);
}

/// The GPU takes up to 4,094 words when cramped, 2,976 in the least budget, and else 16,384.
#[test]
fn inputs_on_both_sides_of_the_longest() {
    let cells = elements(3, 100_000);
    let lengths = [3, 4094, 4095, 0, 2976, 2977, 16_384, 16_385, 100_000, 10];
    let inputs = lengths.map(|length| &cells[..length]);
    for hasher in tight().iter().chain([&EVERY_KERNEL[0]]) {
        let hashed = hasher.hash_varlen_many(&inputs).wait().unwrap();
        assert_eq!(hashed, inputs.map(Tip5::hash_varlen));
        for width in [4094, 4095, 2976, 2977, 16_384, 16_385] {
            let table = Table::from_rows(&cells[..4 * width], width).unwrap();
            let expected = nodes(&row_hashes(&cells[..4 * width], width));
            let tree = hasher.merkle_tree_of_rows(&table).wait().unwrap();
            assert_eq!(tree.nodes(), expected);
            assert_eq!(
                hasher.merkle_root_of_rows(&table).wait().unwrap(),
                expected[1]
            );
        }
    }
}

/// The tallest is several subtrees, since its top would not fit the budget.
#[test]
fn trees_larger_than_the_budget() {
    for height in [9, 10, 13, 17] {
        let leafs = digests(height, 1 << height);
        let expected = nodes(&leafs);
        for hasher in tight() {
            assert_eq!(hasher.merkle_root(&leafs).wait().unwrap(), expected[1]);
            assert!(hasher.merkle_tree(&leafs).wait().unwrap().nodes() == expected);
        }
    }
}

#[test]
fn progress_rises_to_the_count_of_permutations() {
    let cells = elements(4, 25 << 11);
    let (table, leafs) = (Table::from_rows(&cells, 25).unwrap(), digests(4, 1 << 12));
    for hasher in tight() {
        let seen: Arc<Mutex<Vec<Progress>>> = Arc::default();
        let kept = seen.clone();
        let hasher = hasher.with_progress(move |progress| {
            kept.lock().unwrap().push(progress);
            ControlFlow::Continue(())
        });
        let ends_at = |total: u64, least_reports: usize| {
            let seen = std::mem::take(&mut *seen.lock().unwrap());
            assert!(seen.len() >= least_reports && seen.iter().all(|it| it.total == total));
            assert!(seen.is_sorted_by(|a, b| a.done < b.done));
            assert_eq!(seen.last().unwrap().done, total);
        };
        hasher.hash_rows(&table).wait().unwrap();
        ends_at(
            3 << 11,
            if hasher.device().backend.is_some() {
                13
            } else {
                1
            },
        );
        hasher.merkle_root_of_rows(&table).wait().unwrap();
        ends_at((4 << 11) - 1, 2);
        hasher.merkle_tree_of_rows(&table).wait().unwrap();
        ends_at((4 << 11) - 1, 2);
        hasher.merkle_root(&leafs).wait().unwrap();
        ends_at((1 << 12) - 1, 2);
        hasher.merkle_tree(&leafs).wait().unwrap();
        ends_at((1 << 12) - 1, 2);
    }
}

#[test]
fn a_cancelled_call_leaves_the_handle_working() {
    let leafs = digests(5, 1 << 13);
    for hasher in tight() {
        let cancelling = hasher.with_progress(|progress| {
            assert!(progress.done < progress.total);
            ControlFlow::Break(())
        });
        let outcome = cancelling.merkle_root(&leafs).wait();
        assert!(matches!(outcome, Err(Error::Cancelled)), "{outcome:?}");
        let mut dropped = Box::pin(hasher.merkle_root(&leafs));
        let _ = dropped
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()));
        drop(dropped);
        assert_eq!(hasher.merkle_root(&leafs).wait().unwrap(), nodes(&leafs)[1]);
    }
}

#[test]
fn a_device_that_is_lost_during_a_call_is_an_error() {
    let app = App::new(wgpu::Limits::default());
    let (device, leafs) = (app.device.clone(), digests(6, 1 << 13));
    let hasher = app.hasher.with_memory_budget(LEAST_BUDGET).unwrap();
    let losing = hasher.with_progress(move |_| {
        device.destroy();
        ControlFlow::Continue(())
    });
    for hasher in [losing, hasher] {
        let outcome: Result<Digest, _> = hasher.merkle_root(&leafs).wait();
        assert!(matches!(outcome, Err(Error::DeviceLost(_))), "{outcome:?}");
    }
}

#[test]
fn a_device_with_too_few_bindings_says_so() {
    let app = App::new(wgpu::Limits {
        max_storage_buffers_per_shader_stage: 3,
        max_storage_buffers_in_vertex_stage: 3,
        max_storage_buffers_in_fragment_stage: 3,
        ..Default::default()
    });
    let error = app.hasher.warm_up().wait().unwrap_err();
    assert!(
        error.to_string().contains("four storage buffers"),
        "{error}"
    );
}

/// A software adapter's memory is the process's, so a child process caps its own address space.
#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_an_error() {
    use tip5_gpu::{Backend, DeviceChoice, DeviceKind, Element, Params};
    if std::env::var_os("TIP5_TEST_CHILD").is_none() {
        let mut child = assert_cmd::Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", "limits::running_out_of_memory_is_an_error"]);
        let stdout = child.env("TIP5_TEST_CHILD", "1").unwrap().stdout;
        return assert!(String::from_utf8_lossy(&stdout).contains("1 passed"));
    }
    let options = options().backend(Backend::Vulkan).kernel("u32");
    let devices = tip5_gpu::devices(&options).wait();
    let software = (devices.iter()).position(|device| device.kind == DeviceKind::Software);
    let choice = DeviceChoice::Index(software.expect("this test needs lavapipe"));
    let hasher = Hasher::open(&options.device(choice)).wait().unwrap();
    let hasher = hasher.with_memory_budget(u64::MAX).unwrap();
    let cells: Vec<Element> = bytemuck::zeroed_vec(1 << 24);
    let hash = |cells| hasher.hash_rows(&Table::from_rows(cells, 64)?).wait();
    hash(&cells[..64]).unwrap();

    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let mut words = status.split_whitespace().skip_while(|it| *it != "VmSize:");
    let kib: u64 = words.nth(1).unwrap().parse().unwrap();
    let (soft, hard) = rlimit::Resource::AS.get().unwrap();
    let cap = |bytes| rlimit::Resource::AS.set(bytes, hard).unwrap();
    cap((kib << 10) + (100 << 20));
    let outcome = hash(&cells).map(drop);
    cap(soft);
    assert!(matches!(outcome, Err(Error::OutOfMemory)), "{outcome:?}");
    let expected = Params::NEPTUNE.hash_varlen(&cells[..64]);
    assert_eq!(hash(&cells[..64]).unwrap(), [expected]);
}
