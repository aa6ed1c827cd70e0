//! How the process behaves towards its node: its log, its priority and its end.

use anyhow::{Context, Result};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use thread_priority::{ThreadPriority, set_current_thread_priority};

/// Whether a closed stdout still means that the node has cancelled.
static IS_WATCHING_STDOUT: AtomicBool = AtomicBool::new(true);

/// Starts the log, and keeps a job's secrets out of panics and core dumps.
/// A node logs a line of stderr at the level that it begins with.
pub fn prepare() {
    let start = std::time::Instant::now();
    // wgpu's log is off. Each fault that it logs also reaches us as an error value, and is no
    // failure if another try succeeds.
    let filter = env_logger::Env::new()
        .default_filter_or("warn,tip5_prover=info,wgpu_core=off,wgpu_hal=off");
    env_logger::Builder::from_env(filter)
        .format(move |out, record| {
            let text = record.args().to_string().replace(char::is_control, " ");
            match record.level() {
                log::Level::Debug => writeln!(out, "DEBUG: at {:.2?}, {text}", start.elapsed()),
                level => writeln!(out, "{level}: {text}"),
            }
        })
        .init();
    // A panic's message may quote a job, so only its place is logged. wgpu's panic for a lost
    // device is not logged at all, as it is caught and reported as an error.
    std::panic::set_hook(Box::new(|panic| {
        if tip5_prover::tip5_gpu::shared::loss_behind_panic(panic.payload()).is_none() {
            let place = panic.location().map(ToString::to_string);
            log::error!("internal error at {}", place.unwrap_or_default());
        }
    }));
    #[cfg(unix)]
    forbid_core_dumps();
}

/// A core dump would put the job's secrets on the disk.
#[cfg(unix)]
fn forbid_core_dumps() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = setrlimit(Resource::Core, none);
    // A handler such as systemd's may ignore that limit.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
}

/// Gives this thread the lowest priority. Call it before any other thread starts, so that they all
/// inherit that priority.
pub fn yield_to_the_node() {
    if let Err(cause) = set_current_thread_priority(ThreadPriority::Min) {
        log::debug!("cannot lower the priority: {cause}");
    }
}

/// Starts a thread that ends this process when nothing reads its stdout any more.
///
/// That is how a cancel shows: a node kills only its own `neptune-prover`, which started this
/// process through a shell. A worker in turn ends when this process does, as its stdin closes.
pub fn end_when_stdout_closes() -> Result<()> {
    let watch = || {
        while !is_stdout_closed() {
            std::thread::sleep(Duration::from_millis(100));
        }
        if IS_WATCHING_STDOUT.load(Ordering::SeqCst) {
            log::info!("cancelled: nothing is waiting for the proof");
            end_at_once(1);
        }
    };
    let thread = std::thread::Builder::new().spawn(watch);
    thread.map(drop).context("cannot start a thread")
}

pub fn stop_watching_stdout() {
    IS_WATCHING_STDOUT.store(false, Ordering::SeqCst);
}

/// Exits without running the exit handlers. A driver's handler may hang or crash while another
/// thread is using that driver.
pub fn end_at_once(code: i32) -> ! {
    signal_hook::low_level::exit(code)
}

#[cfg(unix)]
fn is_stdout_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let stdout = std::io::stdout();
    // macOS reports nothing unless some event is asked for.
    let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(windows)]
fn is_stdout_closed() -> bool {
    use std::os::windows::io::AsRawHandle;
    use windows_sys::Wdk::Storage::FileSystem as nt;
    let mut pipe = nt::FILE_PIPE_LOCAL_INFORMATION::default();
    let mut status = Default::default();
    let handle = std::io::stdout().as_raw_handle();
    let size = size_of_val(&pipe) as u32;
    // SAFETY: both pointers are to live values, of the types and the size that this class writes.
    // On a handle that is not a pipe it fails, and leaves the state at zero.
    unsafe {
        nt::NtQueryInformationFile(
            handle,
            &raw mut status,
            (&raw mut pipe).cast(),
            size,
            nt::FilePipeLocalInformation,
        )
    };
    pipe.NamedPipeState == nt::FILE_PIPE_CLOSING_STATE
}
