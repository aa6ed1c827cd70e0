//! The program's allocator. When memory runs out, it ends the process with a line that says so,
//! where Rust's own handler would abort.

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

/// The provers allocate and free large buffers on all cores, which the systems' own allocators do
/// slowly.
#[cfg(any(target_os = "linux", target_os = "macos"))]
use tikv_jemallocator::Jemalloc as Inner;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
use std::alloc::System as Inner;

/// Huge pages, and few arenas on a host with many cores. jemalloc reads this as a C string's address.
// SAFETY: jemalloc defines this name weakly, so that a program can replace it.
#[cfg(target_os = "linux")]
#[unsafe(export_name = "_rjem_malloc_conf")]
static JEMALLOC_SETTINGS: &[u8; 42] = b"thp:always,metadata_thp:always,narenas:32\0";

#[global_allocator]
static ALLOCATOR: EndWhenFull = EndWhenFull;

static IS_WORKER: AtomicBool = AtomicBool::new(false);

/// From now on, running out of memory prints nothing and exits with a code of its own. The parent
/// process reads that code, and may yet find another way to the proof.
pub fn note_that_this_is_a_worker() {
    IS_WORKER.store(true, Ordering::Relaxed);
}

struct EndWhenFull;

/// Returns the pointer, or ends the process if it is null. Memory has then run out, so nothing here
/// may allocate.
fn checked(memory: *mut u8) -> *mut u8 {
    if !memory.is_null() {
        return memory;
    }
    if IS_WORKER.load(Ordering::Relaxed) {
        signal_hook::low_level::exit(tip5_prover::OUT_OF_MEMORY_EXIT_CODE.into());
    }
    drop(std::io::stderr().write_all(b"ERROR: the host is out of memory\n"));
    signal_hook::low_level::exit(1)
}

// SAFETY: each call goes to the same sound allocator unchanged, and so does its result.
unsafe impl GlobalAlloc for EndWhenFull {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract.
        checked(unsafe { Inner.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract.
        checked(unsafe { Inner.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the caller keeps this method's contract.
        checked(unsafe { Inner.realloc(memory, layout, new_size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps this method's contract.
        unsafe { Inner.dealloc(memory, layout) }
    }
}
