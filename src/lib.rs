//! Tip5 on any GPU.
