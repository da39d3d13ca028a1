//! What the tracer writes to the trace and to stderr.

use std::fmt::{self, Display};
use std::hash::Hasher;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};
use rangemark_recorder::device::{self, DeviceHandle, DeviceWork, Launch, Placement, QueueHandle};
pub(crate) use rangemark_recorder::formatted_label;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, Name, Source, Time, Value};
pub(crate) use rangemark_recorder::{Key, cancel, label};

use crate::map::AddressHasher;
use crate::work::{Shape, Work};

pub(crate) type Label = &'static Name;

/// Filled before the tracer is enabled, so no callback and no forked child ever waits for it.
pub(crate) static WORDS: LazyLock<Words> = LazyLock::new(|| Words {
    domain: recorder::domain(Source::LevelZero, b"level-zero"),
    kernel: label(b"kernel"),
});

pub(crate) struct Words {
    domain: Label,
    kernel: Label,
}

/// The name of a call or of device work, which unlike a label is filtered.
pub(crate) fn name(text: &[u8]) -> Label {
    recorder::name(WORDS.domain, text)
}

pub(crate) fn is_recording() -> bool {
    !recorder::is_paused()
}

/// Names the kernel on its launch call, where it stays even if the kernel's times are lost.
pub(crate) fn name_kernel(call: recorder::Token, kernel: Label) {
    recorder::annotate(call, &[Arg::new(WORDS.kernel, Value::Name(kernel))]);
}

#[cold]
pub(crate) fn end_failed(call: recorder::Token, result: ze_result_t) {
    let _errno = recorder::KeepErrno::new();
    device::end_failed(call, Value::Name(formatted_label(format_args!("{result}"))));
}

/// `None` if the work is not being recorded.
pub(crate) fn submit(work: &Work) -> Option<Key> {
    let widen = |sizes: [u32; 3]| sizes.map(u64::from);
    let typed = match work.shape {
        Shape::Kernel { group_size, group_count } => DeviceWork::Kernel(Launch {
            block: group_size.map(widen),
            grid_blocks: group_count.map(widen),
            ..Launch::default()
        }),
        Shape::Copy(copy) => DeviceWork::Copy(copy),
        Shape::Range => DeviceWork::Range,
    };
    device::submit(work.name, &typed, Placement::default())
}

pub(crate) fn complete(key: Key, device: DeviceHandle, queue: QueueHandle, start_ns: u64, end_ns: u64) {
    let placement = Placement { device: Some(device), queue: Some(queue), stream: None };
    device::complete(key, Time::Raw(start_ns), Time::Raw(end_ns), placement);
}

pub(crate) use device::lose as abandon;

/// The warnings that have been given, each as a hash of its text. A free place holds 0.
struct Warnings([AtomicU64; 64]);

impl Warnings {
    /// Remembers a warning, and tells whether it is new. Once all places are taken, none is.
    fn add(&self, text: &[u8]) -> bool {
        let mut hasher = AddressHasher::default();
        hasher.write(text);
        let hash = hasher.finish() | 1;
        for place in &self.0 {
            match place.compare_exchange(0, hash, Relaxed, Relaxed) {
                Ok(_) => return true,
                Err(taken) if taken == hash => return false,
                Err(_) => {}
            }
        }
        false
    }
}

/// Says something on stderr and in the trace, unless it has been said. It uses no lock and no heap.
#[cold]
pub(crate) fn warn(message: impl Display) {
    fn warn_once(message: fmt::Arguments<'_>) {
        static GIVEN: Warnings = Warnings([const { AtomicU64::new(0) }; 64]);
        let mut text = Text::<256>::new();
        text.print(message);
        if GIVEN.add(text.as_bytes()) {
            recorder::log::warn(message);
            recorder::note(message);
        }
    }
    warn_once(format_args!("{message}"));
}

/// `Some` if a call that the tracer made for itself succeeded.
#[inline]
pub(crate) fn check(call: &str, result: ze_result_t) -> Option<()> {
    #[cold]
    fn failed(call: &str, result: ze_result_t) {
        warn(format_args!(
            "{call} failed with {result}: Level Zero work that it leaves untimed is counted as lost"
        ));
    }
    (result == ZE_RESULT_SUCCESS).then_some(()).or_else(|| {
        failed(call, result);
        None
    })
}
