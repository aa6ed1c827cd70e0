//! Jobs, and a run of the program on one.

use serde_json::{Value, json};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use tip5_prover::triton_vm::prelude::*;

/// It is in every job's secret input, and must be in no message.
pub const SECRET: u64 = 987_654_321_987;

pub fn job(code: &str) -> Value {
    let program = Program::from_code(code).unwrap();
    let secrets = NonDeterminism::new(bfe_vec![SECRET]).with_ram([(bfe!(SECRET), bfe!(SECRET))]);
    json!({
        "claim": Claim::about_program(&program),
        "program": program,
        "non_determinism": secrets,
        "max_log2_padded_height": null,
        "env_vars": {},
    })
}

/// Its tallest table is the processor's.
pub fn job_of_height(log2: u32) -> Value {
    job(&format!(
        "push {} call turn halt turn: addi -1 dup 0 skiz recurse return",
        3 << (log2 - 4)
    ))
}

/// These words, and then the flags that name the first adapter and a kernel that it has.
#[cfg(unix)]
pub fn on_gpu(words: &str) -> String {
    let kernel = crate::adapter::first_adapters_kernel();
    format!("{words} --device 0 --kernel {kernel}")
}

pub fn command(flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tip5-prover"));
    command.args(flags.split_whitespace());
    command.env_remove("RUST_LOG").env_remove("TVM_LDE_TRACE");
    // Whoever runs the tests may also be running the service.
    command.env("TIP5_PROVER_DIR", "no-such-folder");
    command
}

pub fn start(mut command: Command, stdin: impl ToString) -> Child {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = piped.stderr(Stdio::piped()).spawn().unwrap();
    // A program that refuses its flags reads nothing.
    drop(
        child
            .stdin
            .take()
            .unwrap()
            .write_all(stdin.to_string().as_bytes()),
    );
    child
}

/// How a run ended.
pub struct Run {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub log: String,
}

pub fn run_command(command: Command, stdin: impl ToString) -> Run {
    finish(start(command, stdin))
}

pub fn finish(child: Child) -> Run {
    let output = child.wait_with_output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(!log.contains(&SECRET.to_string()), "{log}");
    Run {
        code: output.status.code(),
        stdout: output.stdout,
        log,
    }
}

pub fn run(flags: &str, stdin: impl ToString) -> Run {
    run_command(command(flags), stdin)
}

#[cfg(target_os = "linux")]
pub fn run_with(driver: &faulty_driver::Driver, flags: &str, stdin: impl ToString) -> Run {
    let mut command = command(flags);
    driver.install(&mut command);
    run_command(command, stdin)
}

impl Run {
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.log.contains(text), "no `{text}` in:\n{}", self.log);
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.log.contains(text), "`{text}` in:\n{}", self.log);
        self
    }

    /// `place` is "GPU" or "CPU".
    #[track_caller]
    pub fn proves(&self, job: &Value, place: &str) -> &Self {
        assert_eq!(self.code, Some(0), "{}", self.log);
        let (words, []) = self.stdout.as_chunks() else {
            panic!("stdout has more than a proof")
        };
        let words: Vec<u64> = words.iter().copied().map(u64::from_le_bytes).collect();
        assert_eq!(words[0] as usize, words.len() - 1);
        assert!(words.iter().all(|&it| it < BFieldElement::P));
        let proof = Proof(words[1..].iter().map(|&it| bfe!(it)).collect());
        let claim = serde_json::from_value(job["claim"].clone()).unwrap();
        Stark::default().verify(&claim, &proof).unwrap();

        let log2_height = proof.padded_height().unwrap().ilog2();
        let start = format!("INFO: proved 2^{log2_height} rows on the {place} in ");
        let time = self.log.lines().last().unwrap().strip_prefix(&start);
        let seconds = time.and_then(|it| it.strip_suffix(" s")?.parse::<f64>().ok());
        assert!(seconds.is_some(), "{}", self.log);
        self.never_says("ERROR: ")
    }

    #[track_caller]
    pub fn fails(&self, code: i32, cause: &str) -> &Self {
        assert_eq!(
            (self.code, self.stdout.len()),
            (Some(code), 0),
            "{}",
            self.log
        );
        let last = self.log.lines().last().unwrap_or_default();
        assert!(
            last.starts_with("ERROR: ") && last.contains(cause),
            "no `{cause}` in:\n{}",
            self.log
        );
        self
    }
}
