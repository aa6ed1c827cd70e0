//! The two commands that make shell completions and man pages from a program's own flags.

use anyhow::Context;
use clap_complete::Shell;
use std::io::{Write, stdout};
use std::path::PathBuf;

/// Each program flattens these into its own list of commands.
#[derive(clap::Subcommand)]
pub enum ManualCommand {
    /// Print a script that makes a shell complete this program's commands and flags
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Write a man page for the program, and one for each of its commands
    ManPages {
        /// The folder for them, such as /usr/local/share/man/man1
        folder: PathBuf,
    },
}

impl ManualCommand {
    /// Runs the command. `program` holds all the commands and flags that are to be described.
    pub fn run(&self, mut program: clap::Command) -> anyhow::Result<()> {
        match self {
            Self::Completions { shell } => {
                let name = program.get_name().to_owned();
                // The generator panics if a write fails, so it writes to memory.
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut program, name, &mut script);
                Ok(stdout().write_all(&script)?)
            }
            Self::ManPages { folder } => std::fs::create_dir_all(folder)
                .and_then(|()| clap_mangen::generate_to(program, folder))
                .with_context(|| format!("cannot write man pages into {folder:?}")),
        }
    }
}
