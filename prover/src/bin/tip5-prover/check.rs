//! `tip5-prover check`: whether this machine can compose blocks.
//!
//! It checks that a block's proofs fit in memory, and then proves the built-in job at rising
//! heights for as long as its time allows. The time for a height that it did not reach is scaled up
//! from the tallest that it did.

use crate::device::{GIB, ProverArgs};
use crate::{built_in, progress};
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use tip5_prover::{Error, Fallback, ManagedProver, Progress, Survey};

/// The logarithms of the heights of a block's proofs, and how many it has of each. The small ones
/// have from 2^12 to 2^15 rows.
const BLOCK: [(u32, f64); 4] = [(14, 11.0), (19, 1.0), (20, 1.0), (21, 2.0)];
/// The logarithm of the height of a block's tallest proof.
const TALLEST: u32 = 21;
/// The logarithms of the heights that are timed. Each is near enough to the one before that its
/// time can be foretold, so a proof that would overrun the deadline is not started.
const TIMED_HEIGHTS: [u32; 7] = [10, 12, 14, 17, 19, 20, 21];
const SECONDS_BETWEEN_BLOCKS: f64 = 588.0;
/// The node's flags for composing. Without `--guess` and the two flags after it, a node composes
/// the same block again and again.
const NODE_FLAGS: &str = "--compose --tx-proving-capability singleproof \
                          --guess --minimum-guesser-fraction 1 --guesser-threads 1";

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The most time to take. With less, more of the block's time is an estimate
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    seconds: u64,
}

pub fn run(arguments: &CheckArgs, flags: &ProverArgs) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(arguments.seconds);
    let mut checker = Checker {
        prover: flags.prover()?.with_fallback(Fallback::None),
        deadline,
        is_on_cpu: false,
    };
    let survey = checker.survey(flags)?;
    say(&memory_report(&survey))?;
    if let Some(cause) = refusal(&survey, TALLEST) {
        bail!("this machine cannot compose, as a proof of 2^{TALLEST} rows does not fit: {cause}");
    }

    let times = checker.time_proofs()?;
    let mut total = 0.0;
    say("\nA block's proofs, timed on a built-in job:")?;
    for (log2_height, count) in BLOCK {
        let (seconds, source) = time_at(&times, log2_height)?;
        total += count * seconds;
        say(&format!(
            "  {count:2} of 2^{log2_height} rows, {seconds:.1} s each{source}"
        ))?;
    }
    say(&format!(
        "  About {total:.0} s in all. Starting this program for each proof, and the node's own \
         work, come on top.\n  Blocks come every {SECONDS_BETWEEN_BLOCKS} s."
    ))?;
    ensure!(
        total < SECONDS_BETWEEN_BLOCKS,
        "this machine cannot compose, as the next block would usually come before its proofs"
    );
    say("\nThis machine can compose. To guess about eight times as fast, also leave")?;
    say("`tip5-prover serve` running, with the same flags. Start the node with:\n")?;
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    let given = Vec::from_iter(std::env::args().skip(1));
    let fitting = survey.proofs.iter().filter(|(_, fit)| fit.is_ok());
    let tallest = fitting.map(|it| it.0).fold(TALLEST, u32::max);
    say(&node_command(&program.to_string_lossy(), &given, tallest)?)
}

fn say(text: &str) -> Result<()> {
    writeln!(std::io::stdout(), "{text}").context("cannot write the report")
}

struct Checker {
    prover: ManagedProver,
    deadline: Instant,
    /// Whether the survey found that the stock prover would make a block's proofs.
    is_on_cpu: bool,
}

/// Returns a progress callback that shows a bar, and cancels at the deadline.
fn until(deadline: Instant) -> impl FnMut(Progress) -> ControlFlow<()> {
    let bar = progress::bar();
    move |progress| {
        if Instant::now() > deadline {
            return ControlFlow::Break(());
        }
        progress::show(&bar, progress)
    }
}

impl Checker {
    /// Surveys the GPU's memory. If the flags would send a block's largest proof to the CPU, it
    /// says why, and surveys the host's memory instead.
    fn survey(&mut self, flags: &ProverArgs) -> Result<Survey> {
        let may_use_cpu = flags.fallback() == Fallback::Cpu || flags.names_cpu();
        let cause = match self.prover.survey(until(self.deadline)) {
            Ok(survey) => match refusal(&survey, TALLEST) {
                Some(cause) if may_use_cpu => format!("on {:?}, {cause}", survey.device),
                _ => return Ok(survey),
            },
            Err(Error::Cancelled) => bail!("the GPU did not open in time; try more --seconds"),
            Err(error) if may_use_cpu => error.to_string(),
            Err(error) => return Err(error.into()),
        };
        let cause = cause.replace(char::is_control, " ");
        say(&format!(
            "The stock prover would make a block's proofs: {cause}\n"
        ))?;
        self.is_on_cpu = true;
        Ok(Survey::of_cpu())
    }

    /// Times a proof of each height until the deadline. Returns the seconds by the height's
    /// logarithm.
    fn time_proofs(&mut self) -> Result<BTreeMap<u32, f64>> {
        let mut times = BTreeMap::new();
        for log2_height in TIMED_HEIGHTS {
            let left = self.deadline.saturating_duration_since(Instant::now());
            if time_at(&times, log2_height).is_ok_and(|(it, _)| it > left.as_secs_f64()) {
                break;
            }
            let job = built_in::job(log2_height);
            let start = Instant::now();
            let outcome = if self.is_on_cpu {
                self.prover.prove_on_cpu(&job, until(self.deadline))
            } else {
                self.prover.prove(&job, until(self.deadline))
            };
            match outcome {
                Ok(_) => times.insert(log2_height, start.elapsed().as_secs_f64()),
                Err(Error::Cancelled) => break,
                Err(error) => return Err(error.into()),
            };
        }
        Ok(times)
    }
}

/// Returns the seconds that a proof of this height takes, and a remark for the report. If the
/// height was not timed, the seconds are scaled up from a lower one, and the remark says so.
fn time_at(times: &BTreeMap<u32, f64>, log2_height: u32) -> Result<(f64, String)> {
    let nearest = times.range(..=log2_height).next_back();
    let (&timed, &seconds) = nearest.context("not even a small proof ended in time")?;
    if timed == log2_height {
        return Ok((seconds, String::new()));
    }
    let scaled = seconds * f64::from(log2_height - timed).exp2();
    Ok((scaled, format!(", estimated from 2^{timed}")))
}

/// Why a proof of this height does not fit, if it does not.
fn refusal(survey: &Survey, log2_height: u32) -> Option<&String> {
    let (_, fit) = survey.proofs.iter().find(|it| it.0 == log2_height)?;
    fit.as_ref().err()
}

fn gib(bytes: u64) -> String {
    format!("{:.1} GiB", bytes as f64 / GIB)
}

fn memory_report(survey: &Survey) -> String {
    let name = survey.device.replace(char::is_control, " ");
    let mut lines = vec![format!("Memory, for proofs on {name}:")];
    if let Some([free, total]) = survey.card {
        let shared = if survey.is_unified {
            ", which is the host's memory too"
        } else {
            ""
        };
        lines.push(format!(
            "  The card has {} free of {}{shared}.",
            gib(free),
            gib(total)
        ));
    }
    lines.push(format!("  The host has {} free.", gib(survey.free_on_host)));
    for (log2_height, fit) in &survey.proofs {
        let purpose = match log2_height {
            ..TALLEST => continue,
            &TALLEST => "a block",
            22 => "a payment with 2 to 8 inputs",
            _ => "a larger payment",
        };
        let verdict = match fit {
            Ok(it) if it.on_card == 0 => format!("fits, in {}", gib(it.on_host)),
            Ok(it) => format!(
                "fits{}, with {} on the card and {} on the host",
                if it.is_spilled { " by spilling" } else { "" },
                gib(it.on_card),
                gib(it.on_host)
            ),
            Err(cause) => format!("does not fit: {cause}"),
        };
        lines.push(format!("  2^{log2_height} rows, for {purpose}: {verdict}."));
    }
    lines.join("\n")
}

/// Returns the command that starts a node with `program` as its prover. `given` holds this run's
/// arguments, which the prover gets too, less `check` and `--seconds`. The node is told the
/// `tallest` proof that fits, so that it refuses a larger payment by itself.
fn node_command(program: &str, given: &[String], tallest: u32) -> Result<String> {
    let mut flags = Vec::new();
    let mut given = given.iter().map(String::as_str);
    while let Some(argument) = given.next() {
        if argument == "--seconds" {
            given.next();
        } else if argument != "check" && !argument.starts_with("--seconds=") {
            flags.push(argument);
        }
    }
    let node = format!("neptune-core {NODE_FLAGS} --max-log2-padded-height-for-proofs {tallest}");
    if cfg!(windows) {
        let flags = flags.join(" ");
        return Ok(format!(
            "set NEPTUNE_PROVER_PROXY=\"{program}\" {flags}\n{node}"
        ));
    }
    // The node gives the variable to a shell, so the words are quoted twice.
    let proxy = shlex::try_join([program].into_iter().chain(flags))?;
    Ok(format!(
        "NEPTUNE_PROVER_PROXY={} {node}",
        shlex::try_quote(&proxy)?
    ))
}

#[cfg(unix)]
#[test]
fn the_nodes_command_survives_both_shells() {
    let given = ["-d", "1", "check", "--seconds", "9", "--memory=7"].map(String::from);
    let command = node_command("/opt/it's $HOME/tip5-prover", &given, 22).unwrap();
    let words = shlex::split(&command).unwrap();
    let proxy = words[0].strip_prefix("NEPTUNE_PROVER_PROXY=").unwrap();
    let expected = ["/opt/it's $HOME/tip5-prover", "-d", "1", "--memory=7"];
    assert_eq!(shlex::split(proxy).unwrap(), expected);
    assert_eq!(words[1..3], ["neptune-core", "--compose"]);
    assert!(command.ends_with("--guesser-threads 1 --max-log2-padded-height-for-proofs 22"));
}
