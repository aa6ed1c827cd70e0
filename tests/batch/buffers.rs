//! The caller's own device, buffers and encoder. An uncaptured wgpu error would panic these tests.

use crate::fixtures::*;
use proptest::collection::vec;
use proptest::prelude::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use tip5_gpu::{BufferJob, BufferTable, Error, Wait, wgpu};
use twenty_first::prelude::{BFieldElement, Digest, Tip5, XFieldElement};

fn run(app: &App, job: tip5_gpu::Result<BufferJob>) {
    let job = job.unwrap();
    app.submit(|encoder| job.record(encoder));
    job.check().wait().unwrap();
}

/// A buffer with these elements between guards, so that its slice is not aligned for a binding.
struct Guarded(wgpu::Buffer);

impl Guarded {
    fn new(app: &App, inside: &[BFieldElement]) -> Self {
        Self(app.upload(&[&elements(7, 3), inside, &elements(8, 1)].concat()))
    }

    fn slice(&self) -> wgpu::BufferSlice<'_> {
        self.0.slice(24..self.0.size() - 8)
    }

    fn read(&self, app: &App) -> Vec<BFieldElement> {
        let mut all = app.download(&self.0);
        assert_eq!(all.split_off(all.len() - 1), elements(8, 1));
        let inside = all.split_off(3);
        assert_eq!(all, elements(7, 3));
        inside
    }
}

/// Hashes a table that is cut into buffers of these many units, each of `unit` elements.
fn hash_in_parts(
    app: &App,
    (mut cells, unit, counts): (&[BFieldElement], usize, &[usize]),
    table: impl Fn(&[wgpu::BufferSlice]) -> tip5_gpu::Result<BufferTable>,
    expected: &[Digest],
) {
    let part = |count: &usize| Guarded::new(app, cells.split_off(..count * unit).unwrap());
    let parts: Vec<_> = counts.iter().map(part).collect();
    let table = table(&Vec::from_iter(parts.iter().map(Guarded::slice))).unwrap();
    let output = Guarded::new(app, &elements(0, 5 * expected.len()));
    let hasher = app.hasher.with_memory_budget(LEAST_BUDGET).unwrap();
    run(app, hasher.prepare_hash_rows(&table, output.slice()).wait());
    assert_eq!(output.read(app), flat(expected));
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn rows_in_several_buffers(width in 1..35usize, counts in vec(1..400usize, 1..4)) {
        let cells = elements(1, width * counts.iter().sum::<usize>());
        for app in [&*ROOMY, &*CRAMPED] {
            let table = |slices: &[wgpu::BufferSlice]| BufferTable::from_rows(slices, width as u64);
            hash_in_parts(app, (&cells, width, &counts), table, &row_hashes(&cells, width));
        }
    }

    #[test]
    fn columns_in_several_buffers(height in 1..1300usize, counts in vec(1..13usize, 1..4)) {
        let cells = elements(2, 3 * height * counts.iter().sum::<usize>());
        let extension: Vec<_> = cells.as_chunks().0.iter().map(|x| XFieldElement::new(*x)).collect();
        let base = &cells[..extension.len()];
        for app in [&*ROOMY, &*CRAMPED] {
            let expected = Tip5::hash_rows_of_columns(&Vec::from_iter(base.chunks(height)));
            let table = |it: &[wgpu::BufferSlice]| BufferTable::from_columns(it, height as u64);
            hash_in_parts(app, (base, height, &counts), table, &expected);

            let expected = Tip5::hash_rows_of_columns(&Vec::from_iter(extension.chunks(height)));
            let table = |it: &[wgpu::BufferSlice]| BufferTable::from_extension_columns(it, height as u64);
            hash_in_parts(app, (&cells, 3 * height, &counts), table, &expected);
        }
    }
}

/// One pass over such a row would overrun lavapipe's loop limit, or a cramped binding.
#[test]
fn rows_longer_than_a_pass() {
    for (app, width) in [(&*ROOMY, 150_001), (&*CRAMPED, 5000)] {
        let cells = elements(3, 3 * width);
        let table = |slices: &[wgpu::BufferSlice]| BufferTable::from_rows(slices, width as u64);
        hash_in_parts(
            app,
            (&cells, width, &[3]),
            table,
            &row_hashes(&cells, width),
        );
    }
}

#[test]
fn states_and_pairs() {
    for app in [&*ROOMY, &*CRAMPED] {
        let (cells, leafs) = (elements(4, 16 * 500), digests(4, 2 * 700));
        let states = Guarded::new(app, &cells);
        run(app, app.hasher.prepare_permute(states.slice()).wait());
        let cpu = EVERY_KERNEL.last().unwrap();
        let expected = cpu.permute_many(cells.as_chunks().0).wait().unwrap();
        assert_eq!(states.read(app), expected.as_flattened());

        let pairs = Guarded::new(app, &flat(&leafs));
        let output = Guarded::new(app, &elements(0, 5 * 700));
        run(
            app,
            app.hasher
                .prepare_hash_pairs(pairs.slice(), output.slice())
                .wait(),
        );
        assert_eq!(
            output.read(app),
            flat(&Tip5::hash_pair_many(leafs.as_chunks().0))
        );
    }
}

#[test]
fn rows_to_a_root_in_one_encoder() {
    for app in [&*ROOMY, &*CRAMPED] {
        for count in [1, 2, 64, 4096] {
            let cells = elements(5, 3 * count);
            let input = app.upload(&cells);
            let table = BufferTable::from_rows(&[input.slice(..)], 3).unwrap();
            let tree = Guarded::new(app, &flat(&vec![Digest::default(); 2 * count]));
            let leafs = tree.slice().slice(40 * count as u64..);
            let jobs = [
                app.hasher.prepare_hash_rows(&table, leafs).wait().unwrap(),
                app.hasher.prepare_merkle_tree(tree.slice()).wait().unwrap(),
            ];
            app.submit(|encoder| jobs.iter().for_each(|job| job.record(encoder)));
            jobs.iter().for_each(|job| job.check().wait().unwrap());
            assert_eq!(tree.read(app), flat(&nodes(&row_hashes(&cells, 3))));
        }
    }
}

/// One side of a dispatch cannot hold them, so they take a rectangle or several bindings.
#[test]
fn more_rows_than_65535_workgroups_hold() {
    const COUNT: usize = 65_536 * 64 + 1;
    let limits = wgpu::Limits {
        max_compute_invocations_per_workgroup: 64,
        ..Default::default()
    };
    let app = App::new(limits);
    let cells = elements(6, COUNT);
    let (input, output) = (app.upload(&cells), app.upload(&elements(0, 5 * COUNT)));
    let table = BufferTable::from_rows(&[input.slice(..)], 1).unwrap();
    run(
        &app,
        app.hasher
            .prepare_hash_rows(&table, output.slice(..))
            .wait(),
    );
    let hashed = app.download(&output);
    for row in (0..COUNT).rev().step_by(61) {
        assert_eq!(hashed[5 * row..][..5], Tip5::hash_varlen(&[cells[row]]).0);
    }
}

#[test]
fn a_check_vouches_for_one_run() {
    let (app, states) = (&*ROOMY, ROOMY.upload(&elements(0, 16)));
    let job = app.hasher.prepare_permute(states.slice(..)).wait().unwrap();
    for _ in 0..2 {
        assert!(matches!(job.check().wait(), Err(Error::WrongResult(_))));
        app.submit(|encoder| (0..2).for_each(|_| job.record(encoder)));
        job.check().wait().unwrap();
    }
}

#[test]
fn bad_buffers_are_refused_and_the_apps_handler_stays() {
    let app = App::new(wgpu::Limits::default());
    let uncaptured = Arc::new(AtomicUsize::new(0));
    let counter = uncaptured.clone();
    let count = move |_| _ = counter.fetch_add(1, SeqCst);
    app.device.on_uncaptured_error(Arc::new(count));
    let create = |usage| {
        app.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 128,
            usage,
            mapped_at_creation: false,
        })
    };
    let (hasher, buffer) = (&app.hasher, app.upload(&elements(0, 160)));
    let uniform = create(wgpu::BufferUsages::UNIFORM);
    let destroyed = create(wgpu::BufferUsages::STORAGE);
    destroyed.destroy();
    let permute = |slice| hasher.prepare_permute(slice).wait().err();
    let pairs = |a, b| {
        hasher
            .prepare_hash_pairs(buffer.slice(a), buffer.slice(b))
            .wait()
            .err()
    };
    for (error, cause) in [
        (permute(uniform.slice(..)), "STORAGE"),
        (permute(destroyed.slice(..)), "destroyed"),
        (permute(buffer.slice(4..132)), "starts at byte 4"),
        (permute(buffer.slice(..120)), "not whole states"),
        (
            pairs(0..160, 160..200),
            "holds 1 digests, and the input gives 2",
        ),
        (pairs(0..160, 120..200), "overlaps"),
        (
            hasher.prepare_merkle_tree(buffer.slice(..240)).wait().err(),
            "not 3",
        ),
        (
            BufferTable::from_rows(&[buffer.slice(..)], 0).err(),
            "slice 0",
        ),
        (
            BufferTable::from_columns(&[buffer.slice(..)], u64::MAX).err(),
            "whole columns",
        ),
        (
            EVERY_KERNEL[0]
                .prepare_permute(buffer.slice(..))
                .wait()
                .err(),
            "from_device",
        ),
    ] {
        let error = error.expect(cause).to_string();
        assert!(error.contains(cause), "{error:?} should say {cause:?}");
    }
    assert_eq!(uncaptured.load(SeqCst), 0);
    create(wgpu::BufferUsages::empty());
    assert_eq!(uncaptured.load(SeqCst), 1);
}
