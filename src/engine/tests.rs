//! Kernels with faults, devices that fail, and a cache that is damaged.

use super::choice::{LazyRunner, Untested};
use super::race::Race;
use super::router::Router;
use super::runner::Runner;
use super::self_test::Role;
use super::{Engine, Kept, cache};
use crate::batch::{Items, Output, Settings, Task};
use crate::gpu::testing::{kernel, open};
use crate::gpu::{BufferJob, CompiledShader, Gpu, Planner, checked};
use crate::kernel::{EntryPoint, Kernel, SEARCH, U32};
use crate::{DeviceInfo, Error, Feature, Options, Params, Result, Wait};
use std::path::Path;
use std::sync::{Arc, Mutex};

fn uncached() -> Options {
    Options::new().cache_dir(None)
}

/// Options that allow only the kernels that need no feature, and cache timings in this folder.
fn cached_in(folder: &Path) -> Options {
    let options = Options::new().without_feature(Feature::Int64);
    options.cache_dir(Some(folder.into()))
}

/// One kernel that does not compile, and one that is wrong.
fn faulty() -> [Kernel; 2] {
    [U32.edited("fn fold", "fn"), U32.edited("0x7ffu", "0x7feu")]
}

/// The role's entry point with `from` replaced, compiled but not tested.
fn edited_shader(gpu: &Gpu, role: Role, from: &str, to: &str) -> Arc<CompiledShader> {
    let entry = role.entry_point();
    let text = entry.parts.concat();
    assert!(text.contains(from), "{from}");
    let parts = vec![&*text.replace(from, to).leak()].leak();
    let entry = EntryPoint { parts, ..*entry };
    Arc::new(CompiledShader::compile(gpu, &U32, &entry).wait().unwrap())
}

#[track_caller]
fn assert_wrong<T>(outcome: Result<T>, cause: &str) {
    let error = outcome.err();
    let is_caught = matches!(&error, Some(Error::WrongResult(it)) if it.contains(cause));
    assert!(is_caught, "{error:?} should say {cause:?}");
}

#[test]
fn the_self_test_catches_rare_carries_and_reordered_floats() {
    let (gpu, _) = open();
    for (name, from, to) in [
        // This fault shows in only one carry in 2^32.
        ("u32", "flag(wrapped & (sum.lo != ZEROS))", "flag(wrapped)"),
        ("u32-f32", "+ 32u)", "- 4u)"),
        #[cfg(target_os = "linux")]
        ("u64-f64", "(plus + m0) + offset", "(plus + offset) + m0"),
    ] {
        let untested = Untested::Gpu(gpu.clone(), kernel(name).edited(from, to));
        assert_wrong(untested.test(Role::Search).wait().unwrap(), "another hash");
    }
}

#[test]
fn the_self_test_of_siblings_catches_a_rare_carry_in_the_sum_of_the_parts() {
    let (gpu, _) = open();
    let faulty = U32.edited("flag(wrapped & (sum.lo != ZEROS))", "flag(wrapped)");
    let outcome = Untested::Gpu(gpu, faulty).test(Role::Siblings).wait();
    assert_wrong(outcome.unwrap(), "sibling");
}

#[test]
fn each_check_of_a_dispatch_catches_its_fault() {
    let (gpu, _) = open();
    for (role, from, to, cause) in [
        (Role::Search, "= job.ticket.number", "= 0u", "did not run"),
        (
            Role::Search,
            "_run, 1u)",
            "_run, 0u)",
            "ran 0 of 1 workgroups",
        ),
        (
            Role::Search,
            "memory.tables[at + 4u] =",
            "_ =",
            "with tail 0 has another hash",
        ),
        (Role::Search, "job.first_guess + guess", "guess", "tail"),
        (Role::Siblings, "= job.ticket.number", "= 0u", "did not run"),
        (
            Role::Siblings,
            "job.first_guess + guess",
            "guess",
            "sibling",
        ),
        (Role::Siblings, ") + SCREEN_MARGIN;", ");", "hit"),
        (
            Role::Siblings,
            "sibling * job.ticket.count",
            "0u",
            "sibling",
        ),
        (Role::Sponge, "= job.ticket.number", "= 0u", "did not run"),
        (
            Role::Sponge,
            "_run, 1u)",
            "_run, 0u)",
            "ran 0 of 1 workgroups",
        ),
        (
            Role::Sponge,
            "permute(s)",
            "mds(permute(s))",
            "another result",
        ),
        (Role::Sponge, "* job.cell_gap", "* 0u", "another hash"),
        (Role::Sponge, "input[at + 4u] =", "_ =", "did not store"),
        (Role::Sponge, "states[at] =", "_ =", "did not store"),
        (
            Role::Sponge,
            "store_quad(home + 12u, s[3]);",
            "",
            "did not reach",
        ),
        (Role::Nonces, "output[at] =", "_ =", "did not store"),
    ] {
        let runner = Runner::Gpu(edited_shader(&gpu, role, from, to));
        assert_wrong(role.test(&runner).wait(), cause);
    }
}

#[test]
fn a_store_that_fails_later_never_returns_a_slots_old_digests() {
    let (gpu, _) = open();
    let hash = |shader: Arc<CompiledShader>, word: u64| {
        let settings = Settings::default();
        let words = [word; 10];
        let mut digest = [0; 5];
        let items = Items::pairs(&words);
        let meter = &mut settings.meter(1);
        let request = settings.request(Task::Pair, &items);
        let output = Output::top(&request, &mut digest);
        Runner::Gpu(shader).run(&request, output, meter).wait()
    };
    let broken = edited_shader(&gpu, Role::Sponge, "store_digest(item, s);", "");
    hash(edited_shader(&gpu, Role::Sponge, "", ""), 1).unwrap();
    assert_wrong(hash(broken.clone(), 2), "did not store");

    let nodes = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 4 * 40,
        usage: wgpu::BufferUsages::STORAGE,
        mapped_at_creation: false,
    });
    let passes = Planner::new(&broken).tree(&checked(nodes.slice(..), "", 1, "").unwrap());
    let job = BufferJob::new(&broken, Params::NEPTUNE, &passes)
        .wait()
        .unwrap();
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    job.record(&mut encoder);
    gpu.queue.submit([encoder.finish()]);
    assert_wrong(job.check().wait(), "did not store");
}

#[test]
fn a_race_skips_kernels_that_fail_to_compile_or_are_wrong() {
    let (gpu, info) = open();
    let options = uncached();
    let mut race = Race::new(Role::Search, &gpu, &info, &options);
    for kernel in [faulty()[0], U32, faulty()[1]] {
        race.enter(kernel).wait().unwrap();
    }
    race.run_heat(1).wait().unwrap();
    let candidates = race.standings().into_iter();
    assert!(matches!(
        Vec::from_iter(candidates.map(|it| it.guesses_per_second))[..],
        [Ok(_), Err(Error::Refused(_)), Err(Error::WrongResult(_))]
    ));
    assert_eq!(race.finish().unwrap().runner.shader().unwrap().kernel, U32);
}

#[test]
fn a_batch_skips_kernels_that_fail_to_compile_or_are_wrong() {
    let (gpu, _) = open();
    let chosen = |kernels: &[Kernel]| {
        let untested = kernels.iter().map(|it| Untested::Gpu(gpu.clone(), *it));
        let lazy = LazyRunner::new(Role::Sponge, untested.collect());
        lazy.get().wait().map(|it| it.shader().unwrap().kernel)
    };
    assert!(matches!(chosen(&faulty()[..1]), Err(Error::Refused(_))));
    assert_eq!(chosen(&[faulty()[0], faulty()[1], U32]).unwrap(), U32);
}

#[test]
fn nothing_is_kept_of_a_choice_in_which_the_device_was_lost() {
    let (gpu, info) = open();
    let folder = tempfile::tempdir().unwrap();
    let options = cached_in(folder.path());
    let mut race = Race::new(Role::Search, &gpu, &info, &options);
    race.enter(U32).wait().unwrap();
    gpu.device.destroy();
    let lazy = LazyRunner::new(Role::Sponge, vec![Untested::Gpu(gpu.clone(), U32)]);
    for outcome in [
        race.enter(kernel("u32-f32")).wait(),
        race.run_heat(1).wait(),
        race.choose().wait().map(drop),
        Race::new(Role::Search, &gpu, &info, &options)
            .run_all()
            .wait()
            .map(drop),
        lazy.get().wait().map(drop),
    ] {
        assert!(matches!(outcome, Err(Error::DeviceLost(_))), "{outcome:?}");
    }
    assert!(!lazy.is_chosen());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_cache_decides_and_damage_to_it_only_costs_a_timing() {
    let (gpu, info) = open();
    let folder = tempfile::tempdir().unwrap();
    let options = cached_in(folder.path());
    let path = Race::new(Role::Search, &gpu, &info, &options)
        .cache
        .unwrap();
    let choice = |options: &Options| {
        let winner = Race::new(Role::Search, &gpu, &info, options)
            .choose()
            .wait()
            .unwrap();
        (winner.runner.shader().unwrap().kernel, winner.rate.unwrap())
    };

    let rows = [("u64-f32", 64), ("u32", 7), ("u32", 64)].map(|(kernel, size)| {
        serde_json::json!({"kernel": kernel, "workgroup_size": size, "guesses_per_second": 5.0})
    });
    std::fs::write(&path, serde_json::to_vec(&rows).unwrap()).unwrap();
    assert_eq!(choice(&options), (U32.with_workgroup_size(64), 5.0));

    std::fs::write(&path, b"[{\"kernel\xff").unwrap();
    let (timed, _) = choice(&options);
    assert_eq!(cache::load(&path, &[timed, U32])[0].0, timed);

    let unwritable = cached_in(&path.join("below-a-file"));
    assert!(choice(&unwritable).0.name.starts_with("u32"));
}

#[test]
fn the_cache_is_keyed_by_driver_and_shader_text() {
    let info = DeviceInfo::cpu(Vec::new());
    let newer = DeviceInfo {
        driver: "2".into(),
        ..info.clone()
    };
    let path = |info, kernel| cache::path("cache".as_ref(), info, &[kernel], &SEARCH);
    assert_eq!(path(&info, U32), path(&info, U32));
    assert_ne!(path(&info, U32), path(&newer, U32));
    assert_ne!(
        path(&info, U32),
        path(&info, U32.edited("fn fold", "fn  fold"))
    );
}

#[test]
fn a_routed_batch_is_exact_on_either_side_and_survives_a_gpu_with_no_kernel() {
    let (gpu, info) = open();
    let options = uncached().kernel("u32");
    let mut engine = Engine::on_gpu(gpu.clone(), info, &options, false)
        .wait()
        .unwrap();
    // By this router's model the CPU is so slow that only a call's latency favours it.
    let with_router = |engine: &mut Engine| engine.router = Some(Mutex::new(Router::new(1e9, 1e4)));
    let hash = |engine: &Engine, pairs: u64| {
        let settings = Settings::default();
        let words = Vec::from_iter(0..10 * pairs);
        let items = Items::pairs(&words);
        let mut digests = vec![0; words.len() / 2];
        let request = settings.request(Task::Pair, &items);
        let route = engine.route(&request, Kept::Results).wait().unwrap();
        let output = Output::top(&request, &mut digests);
        route
            .run(&request, output, &mut settings.meter(0))
            .wait()
            .unwrap();
        let expected = request.range.clone().flat_map(|it| request.expected(it));
        assert!(expected.eq(digests));
        route.is_on_gpu()
    };
    assert!(hash(&engine, 1));
    with_router(&mut engine);
    assert!(!hash(&engine, 1));
    assert!(hash(&engine, 1 << 14));

    with_router(&mut engine);
    engine.batches.sponge = LazyRunner::new(Role::Sponge, vec![Untested::Gpu(gpu, faulty()[0])]);
    assert!(!hash(&engine, 1 << 14));
}
