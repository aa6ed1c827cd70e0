//! A node's request for a proof. It holds wallet secrets, so no message may quote it.

use crate::stock::Settings;
use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::error::Category;
use serde_path_to_error::Segment;
use std::collections::HashMap;
use std::io::{IsTerminal, Read};
use tip5_prover::Trace;
use tip5_prover::triton_vm::prelude::{Claim, NonDeterminism, Program};

/// A block's largest job has about 30 MiB.
const MOST_MIB: u64 = 1024;
const FIELDS: [&str; 5] = [
    "program",
    "claim",
    "non_determinism",
    "max_log2_padded_height",
    "env_vars",
];

#[derive(Deserialize)]
pub struct Job {
    pub program: Program,
    pub claim: Claim,
    pub non_determinism: NonDeterminism,
    pub max_log2_padded_height: Option<u8>,
    /// Names and values, for each padded height's logarithm.
    #[serde(default)]
    pub env_vars: HashMap<u8, Vec<(String, String)>>,
}

impl Job {
    pub fn read() -> Result<Self> {
        let stdin = std::io::stdin();
        ensure!(
            !stdin.is_terminal(),
            "expected a node's job on stdin; see --help, or try `tip5-prover bench`"
        );
        let mut text = Vec::new();
        (stdin.take((MOST_MIB << 20) + 1).read_to_end(&mut text)).context("cannot read the job")?;
        ensure!(
            text.len() as u64 <= MOST_MIB << 20,
            "the job is over the limit of {MOST_MIB} MiB"
        );
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        serde_json::from_slice(text).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            anyhow!(
                "the job is malformed at line {line}, column {column}: {}",
                fault(text, &error)
            )
        })
    }

    pub fn record(&self) -> tip5_prover::Result<Trace> {
        Trace::record(
            &self.claim,
            self.program.clone(),
            self.non_determinism.clone(),
        )
    }

    pub fn settings(&self, log2_height: u32) -> Settings {
        Settings::from_variables(
            self.env_vars
                .get(&(log2_height as u8))
                .map_or(&[], Vec::as_slice),
        )
    }
}

/// serde's messages and paths may quote a value or an address, so this names only the field.
fn fault(text: &[u8], error: &serde_json::Error) -> String {
    match error.classify() {
        Category::Eof => return "it ends too soon".into(),
        Category::Data => {}
        _ => return "it is not JSON in UTF-8".into(),
    }
    let traced =
        serde_path_to_error::deserialize::<_, Job>(&mut serde_json::Deserializer::from_slice(text));
    match traced.as_ref().err().and_then(|it| it.path().iter().next()) {
        Some(Segment::Map { key }) if FIELDS.contains(&key.as_str()) => {
            format!("`{key}` has another form than a node gives it")
        }
        _ => "it must be an object with `program`, `claim` and `non_determinism`, once each".into(),
    }
}
