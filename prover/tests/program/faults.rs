//! A driver that hangs, crashes, loses its device or drops an upload.

use crate::harness::{Run, job, job_of_height, on_gpu, run_with};
use faulty_driver::{Driver, Fault, Moment, Script};

/// The uploads of randomisers, in bytes: 128 coefficients for each column, and then 1,024 cubic
/// values. At 2^10 rows, the mask's two parts and the quotient's last segment all have that many.
const MAIN_RANDOMISERS: u64 = 8 * 128 * 379;
const AUX_RANDOMISERS: u64 = 8 * 128 * 270;
const CUBIC_COLUMN: u64 = 8 * 1024 * 3;

const MID_PROOF: Moment = Moment::SubmissionAfterCopy(AUX_RANDOMISERS);
const FOR_EVER: u32 = u32::MAX;

fn tries_again(run: &Run) -> usize {
    run.log.matches("WARN: trying again").count()
}

/// Drops each copy of a randomiser's size in turn. Some of those are of other things, such as a
/// level of a tree, and then it is the verifier that refuses the proof.
#[test]
fn no_proof_leaves_without_each_of_its_randomisers() {
    let job = job_of_height(10);
    let mut missed = Vec::new();
    for bytes in [MAIN_RANDOMISERS, AUX_RANDOMISERS, CUBIC_COLUMN] {
        let mut copies = 1;
        let mut spared = 0;
        while spared < copies {
            let script = Script::striking(Fault::Drop, Moment::Copy(bytes), 1);
            let driver = Driver::new(Script { spared, ..script });
            let run = run_with(&driver, &on_gpu(""), &job);
            assert_eq!(tries_again(run.proves(&job, "GPU")), 1, "{}", run.log);
            if let Some((_, rest)) = run.log.split_once("a randomiser of ") {
                let (whose, _) = rest.split_once(" is not on the card").unwrap();
                missed.push(whose.to_owned());
            }
            // Each of the two tries made all the copies.
            copies = driver.moments() / 2;
            spared += 1;
        }
    }
    let expected = ["main table", "aux table", "mask", "mask", "quotient"];
    assert_eq!(missed, expected.map(|it| format!("the {it}")));
}

#[test]
fn a_driver_that_always_drops_a_randomiser_gives_no_proof() {
    let script = Script::striking(Fault::Drop, Moment::Copy(MAIN_RANDOMISERS), FOR_EVER);
    run_with(&Driver::new(script), &on_gpu(""), job("halt")).fails(1, "could leak secrets");
}

#[test]
fn a_passing_fault_costs_only_another_try() {
    let job = job("halt");
    for (fault, moment, cause) in [
        (Fault::Crash, Moment::Opening, "its process crashed"),
        (Fault::Lose, Moment::Opening, "lost"),
        (Fault::RunOut, Moment::Opening, "memory"),
        (Fault::Crash, MID_PROOF, "its process crashed"),
        (Fault::Lose, MID_PROOF, "it was lost"),
        (Fault::Crowd, Moment::Budget, "where only 0.00 GiB is free"),
    ] {
        let driver = Driver::new(Script::striking(fault, moment, 2));
        let run = run_with(&driver, &on_gpu("--patience 30"), &job);
        run.proves(&job, "GPU").says(cause);
        assert_eq!((driver.strikes(), tries_again(&run)), (2, 2), "{}", run.log);
    }
}

#[test]
fn a_hang_in_mid_proof_is_ended_and_tried_again() {
    let job = job("halt");
    for fault in [Fault::Hang, Fault::Stall] {
        let driver = Driver::new(Script::striking(fault, MID_PROOF, 1));
        run_with(&driver, &on_gpu("--patience 10"), &job)
            .proves(&job, "GPU")
            .says("it has hung for 10 s");
        assert_eq!(driver.strikes(), 1);
    }
}

#[test]
fn a_lasting_fault_goes_to_the_cpu_only_if_that_is_allowed() {
    let tall = job_of_height(14);
    let early = Moment::SubmissionAfterCopy(MAIN_RANDOMISERS);
    for (fault, moment, patience, cause) in [
        (Fault::Hang, Moment::Opening, 1, "it has hung for 3 s"),
        (Fault::Crash, Moment::Opening, 10, "its process crashed"),
        (Fault::Lose, early, 10, "it was lost"),
        (
            Fault::Crowd,
            Moment::Budget,
            10,
            "where only 0.00 GiB is free",
        ),
    ] {
        let driver = Driver::new(Script::striking(fault, moment, FOR_EVER));
        let flags = on_gpu(&format!("--patience {patience}"));
        let run = run_with(&driver, &flags, job("halt"));
        assert!(tries_again(run.fails(1, cause)) >= 1, "{}", run.log);

        let run = run_with(&driver, &format!("{flags} --fallback cpu"), &tall);
        run.proves(&tall, "CPU")
            .says(cause)
            .says("WARN: using the stock prover");
    }
}

#[test]
fn a_crash_ends_bench_and_check_with_a_line_that_says_so() {
    let driver = Driver::new(Script::striking(Fault::Crash, Moment::Opening, FOR_EVER));
    for command in ["bench --log2-height 10", "check"] {
        run_with(&driver, &on_gpu(&format!("{command} --patience 10")), "")
            .fails(1, "its process crashed");
    }
    // `bench` tries three times, and `check` once.
    assert_eq!(driver.strikes(), 4);
}
