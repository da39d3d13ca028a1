//! Where work runs: the GPUs as devices of the trace, and the ids of streams.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rangemark_recorder::device::{self, DeviceEntry, DeviceHandle, LaunchFields, Placement, Vendor};
use rangemark_recorder::text::{Lossy, Text};

use crate::abi::{CallData, Handle};
use crate::cupti::Cupti;
use crate::driver::{DeviceFacts, Driver};

/// Further devices go without their product's name and UUID.
const MAX_DESCRIBED: usize = 64;

/// By index.
static DEVICES: OnceLock<[Option<DeviceHandle>; MAX_DESCRIBED]> = OnceLock::new();
/// How many streams have been destroyed. A new stream may have the address of an old one.
static DESTROYED_STREAMS: AtomicU32 = AtomicU32::new(0);

/// All that a launch's fields follow from.
#[derive(Clone, Copy, PartialEq, Eq)]
struct LaunchKey {
    context_id: u32,
    stream: Handle,
    destroyed_streams: u32,
    parts: u32,
    caller: Option<u32>,
}

thread_local! {
    /// Asking CUPTI takes a tenth of a launch, and a thread mostly launches on the stream that it used last.
    static LAST_LAUNCH: Cell<Option<(LaunchKey, LaunchFields)>> = const { Cell::new(None) };
}

/// Asks the driver, which must have started. A thread that is reading CUPTI's buffers may not do that.
pub(crate) fn describe_all(driver: &Driver) {
    DEVICES.get_or_init(|| {
        std::array::from_fn(|index| Some(define(index as u32, Some(driver.device(index as u16)?))))
    });
}

fn define(index: u32, facts: Option<DeviceFacts>) -> DeviceHandle {
    let mut label = Text::<288>::new();
    label.print(format_args!("GPU {index}"));
    let mut entry = DeviceEntry {
        label: b"",
        vendor: Vendor::Nvidia,
        product: b"",
        uuid: None,
        index: Some(index.into()),
        tile: None,
    };
    if let Some(DeviceFacts { product, uuid }) = &facts {
        label.print(format_args!(": {}", Lossy(product.as_bytes())));
        entry.product = product.as_bytes();
        entry.uuid = Some(*uuid);
    }
    device::device(&DeviceEntry { label: label.as_bytes(), ..entry })
}

pub(crate) fn placement(device: Option<u32>, stream: Option<u32>) -> Placement {
    let handle = |index: u32| {
        let described = DEVICES.get().and_then(|devices| *devices.get(index as usize)?);
        described.unwrap_or_else(|| define(index, None))
    };
    Placement { device: device.map(handle), queue: None, stream: stream.map(u64::from) }
}

/// # Safety
///
/// The call must be the one that is being reported, and the stream its own.
pub(crate) unsafe fn launch_fields(
    cupti: &Cupti,
    call: &CallData,
    stream: Handle,
    parts: u32,
    caller: Option<u32>,
) -> LaunchFields {
    let destroyed_streams = DESTROYED_STREAMS.load(Relaxed);
    let key = LaunchKey { context_id: call.context_id, stream, destroyed_streams, parts, caller };
    if let Some((last, fields)) = LAST_LAUNCH.get() {
        if last == key {
            return fields;
        }
    }
    // SAFETY: the context is the call's.
    let device = unsafe { cupti.device_id(call.context) };
    // SAFETY: both handles are the call's.
    let stream = unsafe { cupti.stream_id(call.context, stream) };
    let fields = LaunchFields::new(placement(device, stream), parts, caller);
    LAST_LAUNCH.set(Some((key, fields)));
    fields
}

pub(crate) fn note_destroyed_stream() {
    // Whoever gets the address for a new stream gets it from the driver, after this.
    DESTROYED_STREAMS.fetch_add(1, Relaxed);
}
