//! The library, as a wallet uses it. The first adapter may be a software one.

mod adapter;

use std::ops::ControlFlow::{self, Break, Continue};
use std::process::Command;
use tip5_prover::tip5_gpu::{DeviceChoice, Options};
use tip5_prover::triton_vm::error::ProvingError;
use tip5_prover::triton_vm::{self, prelude::*};
use tip5_prover::{Activity, Error, Fallback, Job, ManagedProver, Progress, Stage};

fn program(log2_height: u32) -> Program {
    let turns = 3 << (log2_height - 4);
    triton_program!(push {turns} call turn halt turn: addi -1 dup 0 skiz recurse return)
}

fn job(log2_height: u32) -> Job {
    let program = program(log2_height);
    Job::new(
        Claim::about_program(&program),
        program,
        NonDeterminism::default(),
    )
}

fn first_gpu() -> ManagedProver {
    let options = Options::new()
        .device(DeviceChoice::Index(0))
        .kernel(adapter::first_adapters_kernel());
    ManagedProver::new(options).with_fallback(Fallback::None)
}

/// Returns the progress that was reported.
#[track_caller]
fn assert_proves(prover: &mut ManagedProver, job: &Job) -> Vec<Progress> {
    let mut reports = Vec::new();
    let proof = prover.prove(job, |progress| {
        reports.push(progress);
        Continue(())
    });
    assert!(triton_vm::verify(
        Stark::default(),
        job.claim(),
        &proof.unwrap()
    ));
    let (last, earlier) = reports.split_last().unwrap();
    assert!(reports.is_sorted_by_key(|it| it.fraction));
    assert!(last.fraction == 1.0 && earlier.iter().all(|it| (0.0..1.0).contains(&it.fraction)));
    reports
}

fn cancel_at(activity: Activity) -> impl FnMut(Progress) -> ControlFlow<()> {
    move |progress| {
        if progress.activity == activity {
            Break(())
        } else {
            Continue(())
        }
    }
}

/// Runs the calling test again in a process of its own. It returns true in that process, and false
/// in this one once the other has passed.
fn is_in_own_process(prepare: impl FnOnce(&mut Command)) -> bool {
    const MARK: &str = "IS_IN_OWN_PROCESS";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    prepare(command.env(MARK, "1"));
    let output = command.output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success() && text.contains(" 1 passed"),
        "{text}"
    );
    false
}

#[test]
fn the_drop_in_has_the_stock_signature_results_and_errors() {
    type Prove = fn(Stark, &Claim, Program, NonDeterminism) -> Result<Proof, ProvingError>;
    let provers: [Prove; 2] = [triton_vm::prove, tip5_prover::prove];
    let claim = Claim::about_program(&program(9));
    for stark in [Stark::default(), Stark::new(32, 3)] {
        let proof = provers[1](stark, &claim, program(9), NonDeterminism::default()).unwrap();
        assert!(triton_vm::verify(stark, &claim, &proof));
    }
    let failing = triton_program!(push 0 assert halt);
    for (claim, program) in [
        (claim.clone(), program(10)),
        (claim.with_output(bfe_vec![1]), program(9)),
        (Claim::about_program(&failing), failing),
    ] {
        let secrets = NonDeterminism::default;
        let [theirs, ours] =
            provers.map(|it| it(Stark::default(), &claim, program.clone(), secrets()));
        assert!(theirs.is_err() && ours == theirs);
    }
}

#[test]
fn a_cancel_at_any_point_leaves_the_handle_usable() {
    let mut prover = first_gpu();
    let stages = [
        Stage::MainTable,
        Stage::AuxTable,
        Stage::Quotient,
        Stage::Openings,
    ];
    let early = [Activity::Running, Activity::Opening];
    for activity in early.into_iter().chain(stages.map(Activity::Gpu)) {
        let outcome = prover.prove(&job(9), cancel_at(activity));
        assert!(matches!(outcome, Err(Error::Cancelled)), "{activity}");
    }
    let reports = assert_proves(&mut prover, &job(9));
    assert_eq!(reports.last().unwrap().log2_height, Some(9));

    // The device stays open between proofs.
    let reports = assert_proves(&mut prover, &job(9));
    assert!(reports.iter().all(|it| it.activity != Activity::Opening));
}

#[test]
fn a_memory_limit_refuses_or_falls_back_and_the_cpu_can_be_cancelled() {
    let mut prover = first_gpu().with_memory_limit(1 << 20);
    let outcome = prover.prove(&job(10), |_| Continue(()));
    assert!(matches!(
        outcome,
        Err(Error::DoesNotFit {
            log2_height: 10,
            ..
        })
    ));

    let mut prover = prover.with_fallback(Fallback::Cpu);
    let outcome = prover.prove(&job(10), cancel_at(Activity::Cpu));
    assert!(matches!(outcome, Err(Error::Cancelled)));
    let reports = assert_proves(&mut prover, &job(10));
    assert_eq!(reports.last().unwrap().activity, Activity::Cpu);
}

#[test]
fn the_global_thread_pool_is_left_to_the_application() {
    if is_in_own_process(|_| {}) {
        for mut prover in [first_gpu(), ManagedProver::new(Options::new())] {
            prover.prove(&job(9), |_| Continue(())).unwrap();
        }
        rayon::ThreadPoolBuilder::new().build_global().unwrap();
    }
}

#[cfg(target_os = "linux")]
mod with_a_faulty_driver {
    use super::*;
    use faulty_driver::{Driver, Fault, Moment, Script};
    use std::time::Duration;

    /// The upload of the aux table's randomisers.
    const MID_PROOF: Moment = Moment::SubmissionAfterCopy(8 * 128 * 270);

    /// The test goes on in a process where this fault strikes once.
    fn is_struck_once(fault: Fault, moment: Moment) -> bool {
        let mut driver = None;
        let is_inside = is_in_own_process(|command| {
            driver
                .insert(Driver::new(Script::striking(fault, moment, 1)))
                .install(command);
        });
        assert!(is_inside || driver.unwrap().strikes() == 1);
        is_inside
    }

    fn assert_proves_at_another_try() {
        let mut prover = first_gpu().with_patience(Duration::from_secs(10));
        let reports = assert_proves(&mut prover, &job(9));
        assert!(reports.iter().any(|it| it.activity == Activity::Waiting));
    }

    #[test]
    fn a_thread_that_hangs_in_the_driver_is_left_behind() {
        if is_struck_once(Fault::Hang, MID_PROOF) {
            assert_proves_at_another_try();
        }
    }

    #[test]
    fn a_lost_device_is_opened_again() {
        if is_struck_once(Fault::Lose, MID_PROOF) {
            assert_proves_at_another_try();
        }
    }

    #[test]
    fn a_cancel_ends_the_wait_for_a_hung_driver() {
        if is_struck_once(Fault::Hang, MID_PROOF) {
            let mut prover = first_gpu().with_patience(Duration::MAX);
            let mut ticks_in_aux_table = 0;
            let outcome = prover.prove(&job(9), |progress| {
                ticks_in_aux_table +=
                    u32::from(progress.activity == Activity::Gpu(Stage::AuxTable));
                if ticks_in_aux_table < 20 {
                    Continue(())
                } else {
                    Break(())
                }
            });
            assert!(matches!(outcome, Err(Error::Cancelled)));
            assert_proves(&mut prover, &job(9));
        }
    }

    /// The driver makes a software adapter pass for a card, so the drop-in opens it.
    #[test]
    fn the_drop_in_proves_when_the_card_fails() {
        if is_struck_once(Fault::Lose, Moment::Opening) {
            let claim = Claim::about_program(&program(14));
            let secrets = NonDeterminism::default();
            let proof = tip5_prover::prove(Stark::default(), &claim, program(14), secrets).unwrap();
            assert!(triton_vm::verify(Stark::default(), &claim, &proof));
        }
    }
}
