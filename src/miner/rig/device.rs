//! A rig's devices: how each is opened, found again after a fault, and waited for.

use super::heartbeat::{BATCH_LIMIT, Heartbeat};
use crate::{Batch, DeviceChoice, DeviceInfo, Error, Hasher, Options, Result, Search, Wait};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

/// Says whether the rig is stopping, so that a device is no longer worth opening.
pub(super) type IsStopping<'a> = &'a dyn Fn() -> bool;

/// One device of a rig. Every call to it that could fail or hang goes through here, but for the
/// start of a search.
pub(super) trait RigDevice: Send + Sync {
    /// Opens the device, at the start and after each fault.
    fn open(&self, is_stopping: IsStopping) -> Result<Hasher>;

    /// What people call the device, if that is known before it is opened.
    fn label(&self) -> Option<String> {
        None
    }

    /// Waits for the next batch of a search on this device. The watchdog calls the device hung if
    /// that takes longer than [`BATCH_LIMIT`].
    fn next_batch(&self, search: &mut Search, heartbeat: &Arc<Heartbeat>) -> Result<Option<Batch>> {
        heartbeat.allow(Some(BATCH_LIMIT));
        search.next().wait()
    }
}

/// A hasher that the application has opened. After a fault the same one is tried again.
impl RigDevice for Hasher {
    fn open(&self, _: IsStopping) -> Result<Hasher> {
        Ok(self.clone())
    }
}

/// A device that the rig opens itself.
///
/// It must remember which device that is, because when a card drops off the bus the same options
/// would open its neighbour or a software adapter.
pub(super) struct ChosenDevice {
    options: Options,
    /// The device that was given at the start, or else the first that `options` opened.
    identity: OnceLock<DeviceInfo>,
}

impl ChosenDevice {
    pub(super) fn new(options: Options, known: Option<DeviceInfo>) -> Self {
        let identity = known.map_or_else(OnceLock::new, OnceLock::from);
        Self { options, identity }
    }

    /// The options that lead to this device now. `None` if it is no longer listed.
    fn present_options(&self) -> Option<Options> {
        let options = self.options.clone();
        let Some(identity) = self.identity.get() else {
            return Some(options);
        };
        if identity.index.is_none() {
            return Some(options.device(DeviceChoice::Cpu));
        }
        let listed = crate::devices(&options).wait();
        let index = find_again(identity, &listed)?;
        Some(options.device(DeviceChoice::Index(index)))
    }
}

impl RigDevice for ChosenDevice {
    fn open(&self, is_stopping: IsStopping) -> Result<Hasher> {
        let gone = || Error::Unavailable("the device is no longer listed".to_owned());
        let options = self.present_options().ok_or_else(gone)?;
        let hasher = wait_unless(Hasher::open(&options), is_stopping)?;
        // The list of devices may have changed again while this one was being opened.
        let identity = self.identity.get_or_init(|| hasher.device().clone());
        if !is_twin(identity, hasher.device()) {
            return Err(gone());
        }
        Ok(hasher)
    }

    fn label(&self) -> Option<String> {
        self.identity.get().map(DeviceInfo::label)
    }
}

/// Blocks on `call`, but cancels it at its next await point once the rig is stopping. A device's
/// first opening times every kernel, which takes seconds.
fn wait_unless<T>(call: impl Future<Output = Result<T>>, is_stopping: IsStopping) -> Result<T> {
    let mut call = std::pin::pin!(call);
    let unless_stopping = std::future::poll_fn(|context| match is_stopping() {
        true => Poll::Ready(Err(Error::Cancelled)),
        false => call.as_mut().poll(context),
    });
    unless_stopping.wait()
}

/// Whether two descriptions have the same name, backend and PCI address.
fn is_twin(a: &DeviceInfo, b: &DeviceInfo) -> bool {
    (&a.name, a.backend, &a.pci_bus_id) == (&b.name, b.backend, &b.pci_bus_id)
}

/// The present index of a device. If identical cards have no PCI address, it keeps its old index.
pub(super) fn find_again(old: &DeviceInfo, listed: &[DeviceInfo]) -> Option<usize> {
    let twins = listed.iter().filter(|it| is_twin(it, old));
    twins.min_by_key(|it| it.index != old.index)?.index
}
