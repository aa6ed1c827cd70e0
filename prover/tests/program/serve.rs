//! The service, as a node's proxy and a miner meet it.

use crate::harness::{
    Run, SECRET, command, finish, job, job_of_height, on_gpu, run_command, start,
};
use serde_json::{Value, json};
use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;
use tip5_prover::triton_vm::prelude::*;

const BLOCK_CODE: &str = "read_io 5 halt";
const BODY_HASH: [u64; 5] = [1, 2, 3, 4, 5];

/// As the block program does, this takes its body's hash in reverse.
fn job_with_body(code: &str) -> Value {
    let mut job = job(code);
    let input = Vec::from_iter(BODY_HASH.into_iter().rev().map(BFieldElement::new));
    job["claim"]["input"] = json!(input);
    job
}

fn command_in(folder: &Path, flags: &str) -> Command {
    let mut command = command(flags);
    command.env("TIP5_PROVER_DIR", folder);
    command
}

struct Service {
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
    folder: PathBuf,
}

impl Service {
    fn start(home: &TempDir) -> Self {
        Self::start_with(home, |_| {})
    }

    fn start_with(home: &TempDir, prepare: impl FnOnce(&mut Command)) -> Self {
        let folder = home.path().join("service");
        let block_program = Program::from_code(BLOCK_CODE).unwrap().hash().to_hex();
        let flags = on_gpu(&format!("serve --block-program {block_program}"));
        let mut command = command_in(&folder, &flags);
        command.env("RUST_LOG", "tip5_prover=debug");
        prepare(&mut command);
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap()).lines();
        let mut service = Self { child, log, folder };
        service.awaits("listening on");
        service
    }

    /// Reads its log up to a line with this text, and returns all that it read.
    #[track_caller]
    fn awaits(&mut self, text: &str) -> String {
        let mut read = String::new();
        while !read.contains(text) {
            let line = self.log.next();
            read += &line.unwrap_or_else(|| panic!("{read}")).unwrap();
            assert!(!read.contains(&SECRET.to_string()), "{read}");
        }
        read
    }

    /// A proxy that could prove only on the CPU by itself.
    fn proxy(&self) -> Command {
        command_in(&self.folder, "--device cpu")
    }

    fn prove(&self, job: &Value) -> Run {
        run_command(self.proxy(), job)
    }

    fn say(&self, line: impl ToString) -> Option<Value> {
        let mut stream = UnixStream::connect(self.folder.join("socket")).unwrap();
        writeln!(stream, "{}", line.to_string()).unwrap();
        let reply = BufReader::new(stream).lines().next()?.ok()?;
        Some(reply.parse().unwrap())
    }

    /// Asks as a miner with this many guesses a second.
    fn ask(&self, after: &Value, rate: f64) -> Value {
        let body = Tip5::hash_varlen(&BODY_HASH.map(BFieldElement::new)).to_hex();
        let request =
            json!({"body": body, "after": after, "miner": 1, "rate": rate, "proofs_in_use": 1});
        self.say(json!({"proofs": request})).unwrap()
    }

    /// Asks until the reply has this text, and moves `after` past each proof.
    /// The limit is only there to end a failing test.
    fn ask_until(&self, text: &str, after: &mut Value, rate: f64) -> Value {
        let start = Instant::now();
        loop {
            let reply = self.ask(after, rate);
            if let Some(number) = reply["proof"].get("number") {
                *after = number.clone();
            }
            if reply.to_string().contains(text) {
                return reply;
            }
            assert!(start.elapsed().as_secs() < 300, "{reply}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The next further proof, which the stock verifier must accept.
    fn further_proof(&self, job: &Value, after: &mut Value) -> Proof {
        let mut reply = self.ask_until("words", after, 1e15)["proof"].take();
        let words: Vec<u64> = serde_json::from_value(reply["words"].take()).unwrap();
        let proof = Proof(words.into_iter().map(BFieldElement::new).collect());
        let claim = serde_json::from_value(job["claim"].clone()).unwrap();
        Stark::default().verify(&claim, &proof).unwrap();
        proof
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}

#[test]
fn it_goes_on_proving_a_block_and_no_other_job_while_that_pays() {
    let home = tempfile::tempdir().unwrap();
    let mut service = Service::start(&home);
    let wallets_job = job_with_body("read_io 5 nop halt");
    service.prove(&wallets_job).proves(&wallets_job, "GPU");
    service.ask_until("unknown_block", &mut Value::Null, 1e15);

    let block = job_with_body(BLOCK_CODE);
    service.prove(&block).proves(&block, "GPU");
    let mut after = Value::Null;
    let mut proofs = Vec::from([(); 2].map(|()| service.further_proof(&block, &mut after)));

    // Another job takes the card, and the block is taken up again since a miner still wants it.
    service.prove(&wallets_job).proves(&wallets_job, "GPU");
    service.awaits("proved a block");
    service.awaits("INFO: proved 2^");
    while service.ask(&after, 1e15)["proof"].is_object() {
        proofs.push(service.further_proof(&block, &mut after));
    }
    proofs.push(service.further_proof(&block, &mut after));
    let different = std::collections::HashSet::<_>::from_iter(proofs.iter().map(|it| &it.0));
    assert_eq!(different.len(), proofs.len());

    // For a farm that makes next to no guesses, no proof pays.
    service.ask_until("another would not pay", &mut after, 1e-9);
    service.further_proof(&block, &mut after);
}

#[test]
fn the_proxy_works_alone_when_the_service_is_killed_absent_or_refuses_the_job() {
    let home = tempfile::tempdir().unwrap();
    let mut service = Service::start(&home);
    let mut too_tall = job_of_height(10);
    too_tall["max_log2_padded_height"] = json!(9);
    service
        .prove(&too_tall)
        .fails(210, "the node's limit is 2^9");
    (service.prove(&json!({"program": SECRET}))).fails(1, "the job is malformed");

    let job = job_of_height(10);
    let proxy = start(service.proxy(), &job);
    service.awaits("proving 2^10 rows");
    service.child.kill().unwrap();
    finish(proxy)
        .proves(&job, "CPU")
        .says("WARN: working alone");
    service
        .prove(&job)
        .proves(&job, "CPU")
        .never_says("service");

    // Its successor takes over the socket that it left.
    drop(service);
    Service::start(&home).prove(&job).proves(&job, "GPU");
}

#[test]
fn a_job_is_cancelled_when_its_proxy_is_killed() {
    let home = tempfile::tempdir().unwrap();
    let mut service = Service::start(&home);
    let mut proxy = start(service.proxy(), job_of_height(16));
    service.awaits("proving 2^16 rows");
    proxy.kill().unwrap();
    proxy.wait().unwrap();
    service.awaits("the proof was cancelled");
    let job = job("halt");
    service.prove(&job).proves(&job, "GPU");
}

#[test]
fn only_its_owner_can_reach_it_and_nonsense_does_not_end_it() {
    let home = tempfile::tempdir().unwrap();
    let service = Service::start(&home);
    let folder = &service.folder;
    assert_eq!(
        folder.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
    run_command(command_in(folder, "serve"), "").fails(1, "another service is there");

    assert_eq!(service.say(job("halt")), None);
    let too_long = service.say(json!({"prove": {"bytes": u64::MAX}}));
    assert_eq!(too_long.unwrap()["failed"], "the job is over 1024 MiB");
    service.ask_until("unknown_block", &mut Value::Null, f64::MAX);

    // Anyone could have put a socket there, so no secret is sent to it.
    fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
    let job = job("halt");
    (service.prove(&job).proves(&job, "CPU")).says("other users have access");
    run_command(command_in(folder, "serve"), "").fails(1, "chmod 700");
}

/// The first upload of 512 cubic values after the block's own proof is the new last segment.
#[cfg(target_os = "linux")]
#[test]
fn no_further_proof_leaves_without_its_randomiser() {
    use faulty_driver::{Driver, Fault, Moment, Script};
    let block = job_with_body(BLOCK_CODE);
    let dropping = Script::striking(Fault::Drop, Moment::Copy(8 * 512 * 3), 0);
    let counter = Driver::new(dropping.clone());
    let mut alone = command(&on_gpu(""));
    counter.install(&mut alone);
    run_command(alone, &block).proves(&block, "GPU");

    let driver = Driver::new(Script {
        spared: counter.moments(),
        strikes: 1,
        ..dropping
    });
    let home = tempfile::tempdir().unwrap();
    let mut service = Service::start_with(&home, |command| driver.install(command));
    service.prove(&block).proves(&block, "GPU");
    let log = service.awaits("a further proof took");
    assert!(
        log.contains("a randomiser of the quotient is not on the card"),
        "{log}"
    );
    service.further_proof(&block, &mut Value::Null);
}
