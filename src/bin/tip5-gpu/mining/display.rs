//! Shows a running rig's figures: a line now and then, or on a terminal the live table and its keys.

use super::attendant::{Moment, Wish};
use super::journal::Journal;
use super::keys::Keyboard;
use super::{figures, table};
use std::time::{Duration, Instant};
use tip5_gpu::miner::{DeviceStatus, Rig};

const REDRAW: Duration = Duration::from_millis(500);

pub struct RigDisplay<'a> {
    rig: &'a Rig,
    is_demo: bool,
    keyboard: Option<Keyboard>,
    /// When the next line is due, in seconds of mining.
    next_line: f64,
    drawn: Instant,
}

impl<'a> RigDisplay<'a> {
    pub fn new(rig: &'a Rig, is_demo: bool, has_table: bool) -> Self {
        Self {
            rig,
            is_demo,
            keyboard: has_table.then(Keyboard::open).flatten(),
            next_line: if is_demo { 2.0 } else { 10.0 },
            drawn: Instant::now(),
        }
    }

    pub fn show(&mut self, journal: &mut Journal, moment: Moment) -> Wish {
        if moment.is_stopping {
            // A second signal ends the process at once, so the terminal is given back now.
            self.keyboard = None;
            journal.draw(&[]);
            return Wish::GoOn;
        }
        let status = self.rig.status();
        if status.mining_seconds >= self.next_line {
            let line = figures::of_rig(&status, self.is_demo);
            match journal.has_table() {
                true => journal.file_only(&line),
                false => journal.figures("status", &status, &line),
            }
            self.next_line = status.mining_seconds + if self.is_demo { 2.0 } else { 30.0 };
        }
        // The table waits while a device opens for the first time. That logs to the terminal, where
        // a redraw would erase the lines.
        let is_opening = |it: &DeviceStatus| it.kernel.is_empty() && it.faults == 0;
        let is_due = moment.has_printed || self.drawn.elapsed() >= REDRAW;
        if journal.has_table() && is_due && !status.devices.iter().any(is_opening) {
            journal.draw(&table::rows(&status, self.is_demo, self.keyboard.is_some()));
            self.drawn = Instant::now();
        }
        self.obey_keys()
    }

    /// Pauses, resumes or quits if `p`, `r` or `q` was pressed. Only a key that comes alone counts.
    /// An arrow key, or text that is pasted by mistake, sends several characters at once, and those
    /// may hold any letter.
    fn obey_keys(&mut self) -> Wish {
        let pressed = self.keyboard.as_mut().map(Keyboard::pressed);
        match pressed.unwrap_or_default().trim_end() {
            "p" | "P" => self.rig.pause(),
            "r" | "R" => self.rig.resume(),
            "q" | "Q" => return Wish::Quit,
            _ => {}
        }
        Wish::GoOn
    }
}
