//! A wallet's payment: several proofs off the UI thread, with progress and a cancel.
//!
//! The main thread stands for the UI. It cancels the first payment half way, as a user's click
//! would, and then makes another with the same prover.
//!
//! A wallet depends on `tip5-prover` with `default-features = false`.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::thread;
use tip5_prover::tip5_gpu::Options;
use tip5_prover::triton_vm::prelude::{Claim, NonDeterminism, Program, Proof};
use tip5_prover::{Activity, Error, Job, ManagedProver};

/// What the proving thread tells the UI.
enum Event {
    Progress { fraction: f64, activity: Activity },
    Ended(Result<Vec<Proof>, Error>),
}

/// A payment that the UI has asked for.
struct Payment {
    jobs: Vec<Job>,
    is_cancelled: Arc<AtomicBool>,
    events: Sender<Event>,
}

/// Shows that the wallet knows a square root of `secret²`, after some turns of a loop.
fn job(secret: u64, turns: u32) -> Job {
    let code = format!(
        "push {turns} call turn divine 1 dup 0 mul write_io 1 halt
         turn: addi -1 dup 0 skiz recurse return"
    );
    let program = Program::from_code(&code).expect("the program is valid");
    let claim = Claim::about_program(&program).with_output(vec![(secret * secret).into()]);
    Job::new(claim, program, NonDeterminism::new([secret.into()]))
}

fn prove_all(prover: &mut ManagedProver, payment: &Payment) -> Result<Vec<Proof>, Error> {
    let mut proofs = Vec::new();
    for job in &payment.jobs {
        let done = proofs.len() as f64;
        proofs.push(prover.prove(job, |progress| {
            // A closed window is as good as a cancel.
            let shown = payment.events.send(Event::Progress {
                fraction: (done + progress.fraction) / payment.jobs.len() as f64,
                activity: progress.activity,
            });
            if shown.is_err() || payment.is_cancelled.load(Ordering::Relaxed) {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        })?);
    }
    Ok(proofs)
}

/// The UI's side. With `cancel_at`, its user clicks on Cancel at that fraction.
fn pay(payments: &Sender<Payment>, cancel_at: Option<f64>) -> Result<Vec<Proof>, Error> {
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let (events, inbox) = channel();
    let payment = Payment {
        jobs: vec![job(7, 100), job(11, 3000), job(13, 500)],
        is_cancelled: Arc::clone(&is_cancelled),
        events,
    };
    payments.send(payment).expect("the proving thread runs");
    let mut shown = String::new();
    for event in inbox {
        match event {
            Event::Progress { fraction, activity } => {
                let line = format!("{:3.0}%  {activity}", 10.0 * (10.0 * fraction).floor());
                if line != shown {
                    println!("{line}");
                    shown = line;
                }
                if cancel_at.is_some_and(|it| fraction >= it) {
                    is_cancelled.store(true, Ordering::Relaxed);
                }
            }
            Event::Ended(outcome) => return outcome,
        }
    }
    unreachable!("the proving thread ends each payment")
}

fn main() -> Result<(), Error> {
    let (payments, inbox) = channel::<Payment>();
    let proving = thread::spawn(move || {
        let mut prover = ManagedProver::new(Options::new()).with_memory_limit(4 << 30);
        prover.warm_up();
        for payment in inbox {
            let outcome = prove_all(&mut prover, &payment);
            drop(payment.events.send(Event::Ended(outcome)));
        }
    });

    match pay(&payments, Some(0.34)) {
        Err(Error::Cancelled) => println!("The first payment was cancelled."),
        outcome => println!("The cancel came too late, after {} proofs.", outcome?.len()),
    }
    let proofs = pay(&payments, None)?;
    println!("The second payment has {} proofs.", proofs.len());

    drop(payments);
    proving.join().expect("the proving thread does not panic");
    Ok(())
}
