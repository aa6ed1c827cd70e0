//! Sorts the ways in which wgpu reports a failure into this crate's errors.

use crate::Error;
#[cfg(not(target_family = "wasm"))]
use std::any::Any;

pub(super) fn lost(cause: impl ToString) -> Error {
    Error::DeviceLost(on_one_line(&cause.to_string()))
}

/// Converts an error that wgpu gave to an error scope or to an error handler.
pub fn classify(error: &wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { .. } => Error::OutOfMemory,
        other => Error::Refused(on_one_line(&other.to_string())),
    }
}

/// The text of a panic, if it has any.
#[cfg(not(target_family = "wasm"))]
pub(super) fn panic_text(payload: &dyn Any) -> Option<&str> {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or(payload.downcast_ref().copied())
}

/// Recognises the panic that wgpu raises when it polls a lost device, and returns it as an error.
/// Gives `None` for any other panic, which is a bug and no fault of the device.
#[cfg(not(target_family = "wasm"))]
pub fn loss_behind_panic(payload: &dyn Any) -> Option<Error> {
    panic_text(payload)
        .filter(|text| text.starts_with("Error in Device::poll"))
        .map(lost)
}

/// Joins the lines of one of wgpu's messages, so that it fits one line of a log.
fn on_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
