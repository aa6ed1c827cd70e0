//! A request for a proof, and the JSON in which a Neptune node sends one.
//!
//! A job holds wallet secrets, so no error or log message may quote any of it.

use crate::trace::RunInputs;
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::error::Category;
use serde_path_to_error::Segment;
use std::collections::HashMap;
use std::sync::Arc;
use triton_vm::prelude::{Claim, NonDeterminism, Program};

/// A claim, and the program and secret input that make it true. Clones share their contents.
#[derive(Clone)]
pub struct Job(pub(crate) Arc<Contents>);

/// What a job consists of. The fields have the names of a node's JSON.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub(crate) program: Program,
    pub(crate) claim: Claim,
    pub(crate) non_determinism: NonDeterminism,
    pub(crate) max_log2_padded_height: Option<u8>,
    /// Environment variables for the prover, as names and values. The key is the logarithm of the
    /// padded height at which they apply.
    #[serde(default)]
    pub(crate) env_vars: HashMap<u8, Vec<(String, String)>>,
}

/// The names of the fields of `Contents`, which are the only keys that an error may quote.
const FIELDS: [&str; 5] = [
    "program",
    "claim",
    "non_determinism",
    "max_log2_padded_height",
    "env_vars",
];

impl Job {
    /// The most bytes of a job's JSON. A block's largest job has about 25 MiB.
    pub const MAX_JSON_BYTES: usize = 1 << 30;

    /// A job with no limit on its height.
    pub fn new(claim: Claim, program: Program, non_determinism: NonDeterminism) -> Self {
        Self(Arc::new(Contents {
            program,
            claim,
            non_determinism,
            max_log2_padded_height: None,
            env_vars: HashMap::new(),
        }))
    }

    /// Reads a job as a Neptune node writes it: an object with `program`, `claim` and
    /// `non_determinism`, and perhaps `max_log2_padded_height` and `env_vars`.
    pub fn from_json(text: &[u8]) -> Result<Self> {
        if text.len() > Self::MAX_JSON_BYTES {
            let mib = Self::MAX_JSON_BYTES >> 20;
            let cause = format!("the job is over the limit of {mib} MiB");
            return Err(Error::InvalidJob(cause));
        }
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        match serde_json::from_slice(text) {
            Ok(contents) => Ok(Self(Arc::new(contents))),
            Err(error) => Err(Error::InvalidJob(format!(
                "the job is malformed at line {}, column {}: {}",
                error.line(),
                error.column(),
                fault(text, &error)
            ))),
        }
    }

    /// What the proof shows.
    pub fn claim(&self) -> &Claim {
        &self.0.claim
    }

    /// Whether the two jobs are clones of each other. Their contents are not compared.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// What the VM needs to run the job's program.
    pub(crate) fn run(&self) -> RunInputs<'_> {
        RunInputs {
            claim: &self.0.claim,
            program: &self.0.program,
            secrets: &self.0.non_determinism,
        }
    }

    /// The program and the secret input. They are copied only if a clone of the job lives on.
    pub(crate) fn into_inputs(self) -> (Program, NonDeterminism) {
        let contents = Arc::unwrap_or_clone(self.0);
        (contents.program, contents.non_determinism)
    }

    /// The logarithm of the most rows that the job allows.
    pub(crate) fn log2_limit(&self) -> u32 {
        self.0.max_log2_padded_height.map_or(u32::MAX, u32::from)
    }

    /// Fails if the job does not allow this height.
    pub(crate) fn check_height(&self, log2_height: u32) -> Result<()> {
        let limit = self.log2_limit();
        if log2_height > limit {
            return Err(Error::OverLimit { log2_height, limit });
        }
        Ok(())
    }

    /// The names and values of the variables that the job sets at this height.
    pub(crate) fn variables(&self, log2_height: u32) -> &[(String, String)] {
        let variables = self.0.env_vars.get(&(log2_height as u8));
        variables.map_or(&[], Vec::as_slice)
    }
}

/// serde functions that let a job go through a pipe to a worker process, with no serde trait on the
/// public type.
pub(crate) mod on_wire {
    use super::{Arc, Contents, Deserialize, Job, Serialize};
    use serde::{Deserializer, Serializer};

    pub(crate) fn serialize<S: Serializer>(job: &Job, serializer: S) -> Result<S::Ok, S::Error> {
        Contents::serialize(&job.0, serializer)
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Job, D::Error> {
        Contents::deserialize(deserializer).map(|contents| Job(Arc::new(contents)))
    }
}

/// Says what is wrong with a job's JSON. serde's own messages and paths may quote a secret value or
/// a RAM address, so this names at most the top-level field.
fn fault(text: &[u8], error: &serde_json::Error) -> String {
    match error.classify() {
        Category::Eof => return "it ends too soon".into(),
        Category::Data => {}
        _ => return "it is not JSON in UTF-8".into(),
    }
    let mut reader = serde_json::Deserializer::from_slice(text);
    let traced = serde_path_to_error::deserialize::<_, Contents>(&mut reader);
    match traced.as_ref().err().and_then(|it| it.path().iter().next()) {
        Some(Segment::Map { key }) if FIELDS.contains(&key.as_str()) => {
            format!("`{key}` has another form than a node gives it")
        }
        _ => "it must be an object with `program`, `claim` and `non_determinism`, once each".into(),
    }
}
