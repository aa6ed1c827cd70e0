//! The last line and the exit code of a run that fails. A node logs only lines that begin with a
//! level, so each failure ends with one that begins `ERROR:`.

use crate::device::GIB;
use std::process::ExitCode;
use tip5_prover::Error;

const FAILED: u8 = 1;
const BAD_FLAGS: u8 = 2;
const BUG: u8 = 101;
/// A node reads this plus the padded height's logarithm as "over the job's limit".
const TOO_TALL: u8 = 200;

/// Prints clap's error on one line, without the usage. clap also gives an error for `--help` and
/// `--version`. Those are no failures, so they print and exit as usual.
pub fn report_bad_flags(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        error.exit();
    }
    let text = error.render().to_string();
    let text = text.strip_prefix("error: ").unwrap_or(&text);
    let paragraphs = text.split("\n\n").filter(|it| !it.starts_with("Usage:"));
    let sentences = paragraphs.map(|it| Vec::from_iter(it.split_whitespace()).join(" "));
    last_line(&Vec::from_iter(sentences).join(". "));
    ExitCode::from(BAD_FLAGS)
}

/// Prints the error as the last line, and returns the exit code for it.
pub fn report(error: &anyhow::Error) -> ExitCode {
    let ours = error.downcast_ref::<Error>();
    let is_jobs_fault = matches!(
        ours,
        Some(Error::InvalidJob(_) | Error::TooLong(_) | Error::OverLimit { .. })
    );
    // Drivers and threads that run out of address space fail in ways that do not say so.
    if let Some(bytes) = address_space_limit().filter(|_| !is_jobs_fault) {
        let gib = bytes as f64 / GIB;
        last_line(&format!(
            "{error:#}. It may be out of memory, as `ulimit -v` allows only {gib:.2} GiB"
        ));
        return ExitCode::from(FAILED);
    }
    last_line(&format!("{error:#}"));
    ExitCode::from(match ours {
        Some(Error::OverLimit { log2_height, .. }) => TOO_TALL + *log2_height as u8,
        Some(Error::Bug) => BUG,
        _ => FAILED,
    })
}

/// Prints the `ERROR:` line straight to stderr, and not through the log, which `RUST_LOG` could
/// silence.
fn last_line(text: &str) {
    use std::io::Write;
    let line = format!("ERROR: {}\n", text.replace(char::is_control, " "));
    drop(std::io::stderr().write_all(line.as_bytes()));
}

#[cfg(unix)]
fn address_space_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

#[cfg(not(unix))]
fn address_space_limit() -> Option<u64> {
    None
}

#[test]
fn a_bug_is_not_passed_off_as_another_failure() {
    assert_eq!(report(&Error::Bug.into()), ExitCode::from(101));
    assert_eq!(
        report(&Error::Gpu("it hung".into()).into()),
        ExitCode::FAILURE
    );
}
