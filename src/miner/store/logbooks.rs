//! The logbooks of rigs and relays, and orders to forget a rig, in version 1 of the state folder's
//! format. The names of the fields are names on disk.

use super::format::VERSION;
use super::{Skipped, Store, Survives, to_json};
use crate::Result;
use crate::miner::block::text_hash;
use crate::miner::logbook::{ForgetOrder, RIG_MEMORY, Roll, SavedLogbook, Totals};
use crate::miner::{RatePoint, Reason, ReasonKind, VerdictLevel};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

const LOGBOOKS: &str = "logbooks";
const FORGET_ORDERS: &str = "forgotten";

#[derive(Serialize, Deserialize)]
struct LogbookFile {
    version: u32,
    /// The name of the rig or relay whose logbook this is. The file's name is a hash of it.
    name: String,
    totals: BTreeMap<String, Totals>,
    roll: Roll,
    /// Each is a [`StoredAlarm`]. They are parsed one by one, so that an alarm of a kind that a
    /// later version has added can be skipped.
    alarms: Vec<serde_json::Value>,
    prover_heard: Option<u64>,
    chart: Vec<RatePoint>,
}

#[derive(Serialize, Deserialize)]
struct StoredAlarm {
    level: VerdictLevel,
    kind: ReasonKind,
    subject: Option<String>,
    text: String,
}

#[derive(Serialize, Deserialize)]
struct ForgetFile {
    version: u32,
    forget: ForgetOrder,
}

impl Store {
    /// Reads the logbook of this name. Returns an empty one if there is none, or it cannot be used.
    pub(super) fn logbook(&self, name: &str, skipped: &mut Skipped) -> Result<SavedLogbook> {
        let path = self.named_path(LOGBOOKS, name);
        let counts = "the chart, the luck and a relay's rigs";
        let Some(file) = self.read_or_set_aside::<LogbookFile>(&path, counts, skipped)? else {
            return Ok(SavedLogbook::default());
        };
        let alarm = |value| {
            let stored: StoredAlarm = serde_json::from_value(value).ok()?;
            let mut reason = Reason::new(stored.level, stored.kind, stored.text);
            reason.subject = stored.subject;
            Some(reason)
        };
        Ok(SavedLogbook {
            chart: file.chart,
            totals: file.totals,
            roll: file.roll,
            alarms: file.alarms.into_iter().filter_map(alarm).collect(),
            prover_heard: file.prover_heard,
        })
    }

    pub(super) fn save_logbook(&self, name: &str, logbook: &SavedLogbook) -> Result<()> {
        let path = self.named_path(LOGBOOKS, name);
        if self.is_of_later_format(&path)? {
            return Ok(());
        }
        let alarm = |reason: &Reason| {
            serde_json::json!(StoredAlarm {
                level: reason.level,
                kind: reason.kind,
                subject: reason.subject.clone(),
                text: reason.text.clone(),
            })
        };
        let content = to_json(&LogbookFile {
            version: VERSION,
            name: name.to_owned(),
            totals: logbook.totals.clone(),
            roll: logbook.roll.clone(),
            alarms: logbook.alarms.iter().map(alarm).collect(),
            prover_heard: logbook.prover_heard,
            chart: logbook.chart.clone(),
        });
        self.write(&path, &content, Survives::PowerCut)
    }

    /// The names of the rigs that any relay of this folder remembers.
    pub(in crate::miner) fn remembered_rigs(&self, skipped: &mut Skipped) -> Result<Vec<String>> {
        let files: Vec<LogbookFile> = self.read_all(LOGBOOKS, skipped)?;
        let rigs = files.into_iter().flat_map(|file| file.roll.rigs);
        Ok(rigs.map(|rig| rig.name).collect())
    }

    /// Reads the orders to forget rigs. An order stays on disk after it is carried out, as several
    /// relays may share the folder.
    pub(super) fn forget_orders(&self, skipped: &mut Skipped) -> Result<Vec<ForgetOrder>> {
        let files: Vec<ForgetFile> = self.read_all(FORGET_ORDERS, skipped)?;
        Ok(files.into_iter().map(|file| file.forget).collect())
    }

    /// Writes an order. It also removes orders older than [`RIG_MEMORY`], as every relay has
    /// forgotten their rigs by now in any case.
    pub(in crate::miner) fn add_forget_order(&self, order: ForgetOrder) -> Result<()> {
        for old in self.forget_orders(&mut Skipped::default())? {
            if u128::from(order.time.saturating_sub(old.time)) > RIG_MEMORY.as_millis() {
                self.remove(&self.named_path(FORGET_ORDERS, &old.rig))?;
            }
        }
        let path = self.named_path(FORGET_ORDERS, &order.rig);
        let content = to_json(&ForgetFile {
            version: VERSION,
            forget: order,
        });
        self.write(&path, &content, Survives::PowerCut)
    }

    /// A name may hold any character, so its file is named by its hash.
    fn named_path(&self, folder: &str, name: &str) -> PathBuf {
        let tag = text_hash(name);
        self.root.join(folder).join(format!("{tag:.16}.json"))
    }
}
