//! The live table's keys, on a pseudo-terminal.

use crate::program::command;
use crate::script::until;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

/// The side that a person types into, and the side that a program has.
fn open_terminal() -> [File; 2] {
    let mut ends = [0; 2];
    let [outer, inner] = &mut ends;
    // SAFETY: the first two pointers are to integers that it fills in, and the others may be null.
    let outcome = unsafe { libc::openpty(outer, inner, null_mut(), null_mut(), null_mut()) };
    assert_eq!(outcome, 0);
    // SAFETY: both were just opened, and nothing else owns them.
    ends.map(|end| unsafe { File::from_raw_fd(end) })
}

fn echoes(terminal: &File) -> bool {
    let settings = rustix::termios::tcgetattr(terminal).unwrap();
    settings
        .local_modes
        .contains(rustix::termios::LocalModes::ECHO)
}

#[test]
fn keys_pause_resume_and_quit_and_the_terminal_is_left_as_it_was() {
    let [mut keyboard, terminal] = open_terminal();
    let mut demo = command("mine --demo --seconds 600 -d cpu --intensity 5");
    let end = || terminal.try_clone().unwrap();
    demo.env("TERM", "xterm")
        .stdin(end())
        .stdout(end())
        .stderr(end());
    let descriptor = terminal.as_raw_fd();
    // SAFETY: both calls are async-signal-safe. They make the terminal the program's own.
    unsafe {
        demo.pre_exec(move || {
            libc::setsid();
            libc::ioctl(descriptor, libc::TIOCSCTTY as _, 0);
            Ok(())
        })
    };
    let mut demo = demo.spawn().unwrap();
    let screen = Arc::<Mutex<Vec<u8>>>::default();
    let written = Arc::clone(&screen);
    let mut display = keyboard.try_clone().unwrap();
    std::thread::spawn(move || {
        let mut bytes = [0; 4096];
        while let Ok(count @ 1..) = display.read(&mut bytes) {
            written.lock().unwrap().extend(&bytes[..count]);
        }
    });
    let shows =
        |text: &str| until(|| String::from_utf8_lossy(&screen.lock().unwrap()).contains(text));

    shows("well: 1 of 1 card on the demo");
    shows("p pauses");
    assert!(!echoes(&terminal));
    keyboard.write_all(b"p").unwrap();
    shows("not earning: paused");
    keyboard.write_all(b"r").unwrap();
    shows("well again: mining has resumed");
    keyboard.write_all(b"q").unwrap();
    shows("demo over");
    assert!(demo.wait().unwrap().success());
    assert!(echoes(&terminal));
}
