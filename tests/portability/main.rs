//! What can be shown about each back end on any machine with Mesa's software drivers.

#[cfg(feature = "cli")]
mod commands;
#[cfg(target_os = "linux")]
mod mesa;
mod translation;
