//! The keys that are pressed under the live table, read one by one and without waiting.

pub use platform::Keyboard;

#[cfg(unix)]
mod platform {
    use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};
    use std::io::stdin;

    /// Reads keys from the terminal. It turns off only the terminal's echo and its waiting for
    /// Enter, so Ctrl-C and Ctrl-Z work as ever. Dropping it restores the settings.
    pub struct Keyboard {
        /// The terminal's settings before they were changed, if they have been.
        original: Option<Termios>,
    }

    /// Whether this process has the terminal. The system stops a background process that touches
    /// its terminal, and mining would stop with it.
    fn is_in_foreground() -> bool {
        termios::tcgetpgrp(stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
    }

    impl Keyboard {
        /// `None` unless standard input is a terminal.
        pub fn open() -> Option<Self> {
            termios::isatty(stdin()).then_some(Self { original: None })
        }

        /// The keys since the last call.
        pub fn pressed(&mut self) -> String {
            if !is_in_foreground() {
                return String::new();
            }
            self.read().unwrap_or_default()
        }

        fn read(&mut self) -> rustix::io::Result<String> {
            // Check the settings at every read, as a shell puts its own back whenever it has had
            // the terminal, as after Ctrl-Z.
            let mut settings = termios::tcgetattr(stdin())?;
            let never_waits = !settings.local_modes.contains(LocalModes::ICANON)
                && settings.special_codes[SpecialCodeIndex::VMIN] == 0;
            if !never_waits {
                self.original = Some(settings.clone());
                settings
                    .local_modes
                    .remove(LocalModes::ICANON | LocalModes::ECHO);
                settings.special_codes[SpecialCodeIndex::VMIN] = 0;
                settings.special_codes[SpecialCodeIndex::VTIME] = 0;
                // `Flush` discards what was typed before, which was not meant for us.
                termios::tcsetattr(stdin(), OptionalActions::Flush, &settings)?;
            }
            let mut bytes = [0; 256];
            let count = rustix::io::read(stdin(), &mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes[..count]).into_owned())
        }
    }

    impl Drop for Keyboard {
        fn drop(&mut self) {
            if let Some(original) = self.original.as_ref().filter(|_| is_in_foreground()) {
                let _ = termios::tcsetattr(stdin(), OptionalActions::Now, original);
            }
        }
    }
}

#[cfg(not(unix))]
mod platform {
    use std::io::{IsTerminal, stdin};
    use std::sync::mpsc::{self, Receiver};

    /// A console gives single keys with no change to its settings, but a thread must wait for them.
    pub struct Keyboard(Receiver<char>);

    impl Keyboard {
        /// `None` unless standard input is a terminal.
        pub fn open() -> Option<Self> {
            if !stdin().is_terminal() {
                return None;
            }
            let (sender, keys) = mpsc::channel();
            std::thread::spawn(move || {
                let console = console::Term::stdout();
                while console
                    .read_char()
                    .is_ok_and(|key| sender.send(key).is_ok())
                {}
            });
            Some(Self(keys))
        }

        /// The keys since the last call.
        pub fn pressed(&mut self) -> String {
            self.0.try_iter().collect()
        }
    }
}
