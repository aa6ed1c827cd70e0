//! The live table's place on a terminal, under the lines of the log.

use console::Term;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";

/// Whether a table is on the terminal. It is a static because the `log` crate's logger must erase
/// the table too, and has no way to reach the [`Screen`].
static IS_DRAWN: AtomicBool = AtomicBool::new(false);

/// Erases the table, if there is one. Call it before writing to the terminal, or the table's next
/// drawing would erase what was written.
pub fn erase_table() {
    let _ = erase(&mut Term::stdout());
}

fn erase(term: &mut Term) -> std::io::Result<()> {
    if IS_DRAWN.swap(false, Ordering::Relaxed) {
        term.write_all(RESTORE_CURSOR.as_bytes())?;
        term.clear_to_end_of_screen()?;
    }
    Ok(())
}

/// Draws the live table. Between drawings the cursor rests on the table's first row, and that place
/// is saved. So a pressed Enter neither scrolls the table nor shifts the next one.
pub struct Screen {
    term: Term,
}

impl Screen {
    /// `None` unless standard output is a terminal that can move its cursor.
    pub fn open() -> Option<Self> {
        let term = Term::buffered_stdout();
        let is_capable = term.is_term() && !console::is_dumb();
        is_capable.then_some(Self { term })
    }

    /// Replaces the table. A terminal that has gone is no reason to stop.
    pub fn draw(&mut self, rows: &[String]) {
        let _ = self.try_draw(rows);
    }

    fn try_draw(&mut self, rows: &[String]) -> std::io::Result<()> {
        let term = &mut self.term;
        // Cut the table to the terminal, as a row that wrapped or scrolled off could not be cleared.
        let (height, width) = term.size();
        let rows = &rows[..rows.len().min(usize::from(height).saturating_sub(1))];
        erase(term)?;
        for row in rows {
            term.write_line(&console::truncate_str(
                row,
                usize::from(width).saturating_sub(1),
                "",
            ))?;
        }
        if !rows.is_empty() {
            IS_DRAWN.store(true, Ordering::Relaxed);
            term.move_cursor_up(rows.len())?;
            term.write_all(SAVE_CURSOR.as_bytes())?;
        }
        term.flush()
    }
}
