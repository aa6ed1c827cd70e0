//! Runs a user's shell command, so that it does not outlive this program.

use std::io::{self, Write};
use std::process::{Child, Command, ExitStatus, Stdio};

pub struct ShellCommand {
    shell: Child,
    #[cfg(unix)]
    keeper: GroupKeeper,
}

impl ShellCommand {
    /// Starts the command with this text on its standard input. Its standard output is dropped, as
    /// it would corrupt `--json`.
    pub fn start(command: &str, input: &str) -> io::Result<Self> {
        #[cfg(unix)]
        let keeper = GroupKeeper::start()?;
        #[cfg(unix)]
        let mut shell = keeper.shell(command);
        #[cfg(windows)]
        let mut shell = windows_shell(command);
        let mut shell = shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        // An event fits in a pipe's buffer, so the write does not block. It may fail, as a command
        // need not read its input.
        if let Some(mut stdin) = shell.stdin.take() {
            let _ = stdin.write_all(input.as_bytes());
        }
        Ok(Self {
            shell,
            #[cfg(unix)]
            keeper,
        })
    }

    /// The command's exit status, or `None` while it runs.
    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        self.shell.try_wait()
    }

    /// Kills the command, and on Unix also whatever it has started.
    pub fn end(mut self) -> io::Result<()> {
        #[cfg(unix)]
        self.keeper.kill_group()?;
        self.shell.kill()?;
        self.shell.wait()?;
        Ok(())
    }
}

/// A process that leads a new process group, and kills that group when its standard input closes.
///
/// We hold the other end of that input, so it closes however this program ends, even by SIGKILL. In
/// a group of its own, a command is also spared by Ctrl-C, and can still report the last block.
#[cfg(unix)]
struct GroupKeeper(Child);

#[cfg(unix)]
impl GroupKeeper {
    fn start() -> io::Result<Self> {
        use std::os::unix::process::CommandExt;
        let mut keeper = Command::new("sh");
        keeper.args(["-c", "read -r nothing; kill -s KILL 0"]);
        keeper.stdin(Stdio::piped()).stdout(Stdio::null());
        keeper.process_group(0).spawn().map(Self)
    }

    /// A shell that will run the command in the keeper's group.
    fn shell(&self, command: &str) -> Command {
        use std::os::unix::process::CommandExt;
        let mut shell = Command::new("sh");
        shell.args(["-c", command]);
        shell.process_group(self.0.id().cast_signed());
        shell
    }

    fn kill_group(&mut self) -> io::Result<()> {
        drop(self.0.stdin.take());
        self.0.wait()?;
        Ok(())
    }
}

/// Kills the keeper before its input closes, so that the rest of its group lives on. What a
/// finished command has left running, it has left on purpose.
#[cfg(unix)]
impl Drop for GroupKeeper {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[cfg(windows)]
fn windows_shell(command: &str) -> Command {
    let mut shell = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(shell.arg("/C"), command);
    shell
}
