//! What the driver is to do wrong, and how a test tells it.

use serde::{Deserialize, Serialize};
use serde_json::json;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// It names the folder that has the script, and a file for each fault that has struck.
const FOLDER_VARIABLE: &str = "FAULTY_DRIVER";
const SYSTEM_LAVAPIPE: &str = "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json";

/// One way to fail.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// The call never returns.
    Hang,
    /// The process ends by a signal.
    Crash,
    /// The call reports a lost device.
    Lose,
    /// The call returns, and the work that it was given never ends.
    Stall,
    /// The call reports that the card is out of memory.
    RunOut,
    /// The call does nothing, and reports nothing.
    Drop,
    /// The call reports that other programs hold all of the card's memory.
    Crowd,
}

/// The calls that a fault can strike.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Moment {
    /// The making of a device.
    Opening,
    /// A question about the memory budget, once a device has been made.
    Budget,
    /// A copy of this many bytes between buffers.
    Copy(u64),
    /// The first submission after such a copy.
    SubmissionAfterCopy(u64),
    /// The first allocation after such a copy.
    AllocationAfterCopy(u64),
}

/// The default is a sound card, with memory of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {
    /// The fault, and where it strikes.
    pub fault: Option<(Fault, Moment)>,
    /// How many such moments pass first, counted over all processes.
    pub spared: u32,
    /// How many it then strikes.
    pub strikes: u32,
    /// What the budget leaves free, and the card's size.
    pub memory: Option<[u64; 2]>,
    /// Whether it calls itself an integrated GPU.
    pub is_unified: bool,
    /// The most bytes of one binding.
    pub widest_binding: Option<u32>,
}

impl Script {
    /// Strikes at the first moments of this kind.
    pub fn striking(fault: Fault, moment: Moment, strikes: u32) -> Self {
        Self {
            fault: Some((fault, moment)),
            strikes,
            ..Self::default()
        }
    }
}

/// A driver that is set up for one test.
pub struct Driver {
    folder: TempDir,
    script: Script,
}

impl Driver {
    /// It wraps the driver that `VK_DRIVER_FILES` names, or else the system's lavapipe.
    pub fn new(script: Script) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let real = std::env::var("VK_DRIVER_FILES").unwrap_or(SYSTEM_LAVAPIPE.to_owned());
        let mut manifest: serde_json::Value =
            serde_json::from_slice(&fs::read(&real).unwrap()).unwrap();
        let library = &mut manifest["ICD"]["library_path"];
        let mut real_library = PathBuf::from(library.as_str().unwrap());
        if real_library.components().count() > 1 {
            real_library = Path::new(&real).with_file_name("").join(real_library);
        }
        // Cargo puts this crate's shared library beside the test's program.
        let test_program = std::env::current_exe().unwrap();
        let own_library = test_program.with_file_name("libfaulty_driver.so");
        assert!(own_library.exists(), "{own_library:?} was not built");
        *library = json!(own_library);

        fs::write(folder.path().join("driver.json"), manifest.to_string()).unwrap();
        let orders = json!([real_library, script]);
        fs::write(folder.path().join("script.json"), orders.to_string()).unwrap();
        Self { folder, script }
    }

    /// Makes it the only Vulkan driver of the command's process, and of that one's children.
    pub fn install(&self, command: &mut Command) {
        command.env("VK_DRIVER_FILES", self.folder.path().join("driver.json"));
        command.env(FOLDER_VARIABLE, self.folder.path());
    }

    /// How often the script's moment has come so far, struck or not.
    pub fn moments(&self) -> u32 {
        let marked = (0..).take_while(|&it| mark(self.folder.path(), it).exists());
        marked.count() as u32
    }

    /// How often the fault has struck so far.
    pub fn strikes(&self) -> u32 {
        let struck = self.moments().saturating_sub(self.script.spared);
        struck.min(self.script.strikes)
    }
}

fn mark(folder: &Path, number: u32) -> PathBuf {
    folder.join(format!("moment-{number}"))
}

/// The script, as the loaded driver sees it.
pub(crate) struct Orders {
    folder: PathBuf,
    pub(crate) real_library: PathBuf,
    pub(crate) script: Script,
}

impl Orders {
    pub(crate) fn read() -> Self {
        let folder = PathBuf::from(std::env::var_os(FOLDER_VARIABLE).unwrap());
        let text = fs::read(folder.join("script.json")).unwrap();
        let (real_library, script) = serde_json::from_slice(&text).unwrap();
        Self {
            folder,
            real_library,
            script,
        }
    }

    /// Counts a moment, and returns the fault if it strikes there.
    pub(crate) fn fault_at(&self, moment: Moment) -> Option<Fault> {
        let (fault, _) = self.script.fault.filter(|it| it.1 == moment)?;
        let number = (0..).find(|&it| File::create_new(mark(&self.folder, it)).is_ok())?;
        let strike = number.checked_sub(self.script.spared)?;
        (strike < self.script.strikes).then_some(fault)
    }
}
