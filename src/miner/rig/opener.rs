//! Opens one of a rig's devices, and finds the same device again after each fault.

use crate::{DeviceChoice, DeviceInfo, Error, Hasher, Options, Result, Wait};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

/// Says whether the rig is stopping, so that a device is no longer worth opening.
pub(super) type IsStopping<'a> = &'a dyn Fn() -> bool;
type Open = dyn Fn(IsStopping) -> Result<Hasher> + Send + Sync;

#[derive(Clone)]
pub(super) struct DeviceOpener {
    pub(super) open: Arc<Open>,
    /// What people call the device, if it is known before it is opened.
    pub(super) label: Option<String>,
    /// Tests shorten the waits after faults by this factor.
    pub(super) back_off_divisor: u32,
    /// Stands between the device and the rig, to inject faults.
    #[cfg(test)]
    pub(super) tamper: Option<super::tests::Tamper>,
}

impl DeviceOpener {
    pub(super) fn new(open: impl Fn(IsStopping) -> Result<Hasher> + Send + Sync + 'static) -> Self {
        Self {
            open: Arc::new(open),
            label: None,
            back_off_divisor: 1,
            #[cfg(test)]
            tamper: None,
        }
    }

    /// An opener that keeps to one device: the `known` one, or else the first that `options` opens.
    /// It must remember the device, because when a card drops off the bus the same options would
    /// open its neighbour or a software adapter.
    pub(super) fn chosen_by(options: Options, known: Option<DeviceInfo>) -> Self {
        let label = known.as_ref().map(DeviceInfo::label);
        let first = known.map_or_else(OnceLock::new, OnceLock::from);
        let opener = Self::new(move |is_stopping| {
            let gone = || Error::Unavailable("the device is no longer listed".to_owned());
            let choice = match first.get().map(|first| (first, first.index)) {
                Some((first, Some(_))) => {
                    let listed = crate::devices(&options).wait();
                    let index = find_again(first, &listed).ok_or_else(gone)?;
                    options.clone().device(DeviceChoice::Index(index))
                }
                Some((_, None)) => options.clone().device(DeviceChoice::Cpu),
                None => options.clone(),
            };
            let hasher = wait_unless(Hasher::open(&choice), is_stopping)?;
            // The list of devices may have changed again while this one was being opened.
            let is_same = is_twin(
                first.get_or_init(|| hasher.device().clone()),
                hasher.device(),
            );
            is_same.then_some(hasher).ok_or_else(gone)
        });
        Self { label, ..opener }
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
