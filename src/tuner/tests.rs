//! The self-test against kernels with faults, and the cache against damage.

use super::*;
use crate::Wait;
use crate::gpu::testing::{kernels, open};

fn kernel(gpu: &Gpu, name: &str) -> Option<Kernel> {
    kernels(gpu).into_iter().find(|kernel| kernel.name == name)
}

#[test]
fn the_self_test_catches_rare_carries_and_reordered_floats() {
    let (gpu, _) = open();
    let faults = [
        // One carry in 2^32.
        ("u32", "flag(wrapped & (sum.lo != ZEROS))", "flag(wrapped)"),
        ("u32-f32", "+ 32u)", "- 4u)"),
        ("u64-f64", "(plus + m0) + offset", "(plus + offset) + m0"),
    ];
    for (name, from, to) in faults {
        // The first two run on every device.
        let Some(kernel) = kernel(&gpu, name) else {
            continue;
        };
        let outcome = self_test::tested(&gpu, &kernel.edited(from, to)).wait();
        assert!(
            matches!(outcome, Err(Error::WrongResult(_))),
            "{name} with {to}"
        );
    }
}

#[test]
fn kernels_that_fail_to_compile_or_are_wrong_are_skipped() {
    let (gpu, info) = open();
    let good = kernel(&gpu, "u32").unwrap();
    let mut race = Race::new(&gpu, &info, &Options::new().cache_dir(None));
    for kernel in [
        good.edited("fn fold", "fn"),
        good,
        good.edited("0x7ffu", "0x7feu"),
    ] {
        race.enter(&kernel).wait();
    }
    assert_eq!(race.leader.unwrap().kernel, good);
    let outcomes: Vec<_> = race
        .ranked
        .into_iter()
        .map(|one| one.guesses_per_second)
        .collect();
    assert!(matches!(
        outcomes[..],
        [Ok(_), Err(Error::Refused(_)), Err(Error::WrongResult(_))]
    ));
}

#[test]
fn the_cache_decides_and_damage_to_it_only_costs_a_timing() {
    let (gpu, info) = open();
    let folder = tempfile::tempdir().unwrap();
    let options = Options::new()
        .without(wgpu::Features::SHADER_INT64)
        .cache_dir(Some(folder.path().into()));
    let path = Race::new(&gpu, &info, &options).cache.unwrap();
    let choice = |options: &Options| choose(&gpu, &info, options).wait().unwrap().kernel;

    std::fs::write(
        &path,
        r#"[{"kernel":"u64","workgroup_size":64},{"kernel":"u32","workgroup_size":7},
        {"kernel":"u32","workgroup_size":64}]"#,
    )
    .unwrap();
    assert_eq!(
        choice(&options),
        kernel(&gpu, "u32").unwrap().with_workgroup_size(64)
    );

    std::fs::write(&path, b"[{\"kernel\xff").unwrap();
    let timed = choice(&options);
    assert_eq!(Race::new(&gpu, &info, &options).load()[0], timed);

    let unwritable = options.cache_dir(Some(path.join("below-a-file")));
    assert!(choice(&unwritable).name.starts_with("u32"));
}

#[test]
fn the_cache_is_keyed_by_driver_and_shader_text() {
    let (info, kernel) = (DeviceInfo::cpu(), crate::kernel::KERNELS[0]);
    let newer = DeviceInfo {
        driver: "2".into(),
        ..info.clone()
    };
    let path = |info, kernel| cache::path("cache".as_ref(), info, &[kernel]);
    assert_eq!(path(&info, kernel), path(&info, kernel));
    assert_ne!(path(&info, kernel), path(&newer, kernel));
    assert_ne!(
        path(&info, kernel),
        path(&info, kernel.edited("fn fold", "fn  fold"))
    );
}
