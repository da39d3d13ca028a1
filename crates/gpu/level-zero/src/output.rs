//! What the tracer writes to the trace and to stderr.

use std::fmt::{self, Display};
use std::hash::Hasher;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};
pub(crate) use rangemark_recorder::formatted_label;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, Count, Kind, Name, Source, Time, Value};
pub(crate) use rangemark_recorder::{Key, cancel, label};

use crate::map::AddressHasher;
use crate::work::{Shape, Work};

pub(crate) type Label = &'static Name;

/// Filled before the tracer is enabled, so no callback and no forked child ever waits for it.
pub(crate) static WORDS: LazyLock<Words> = LazyLock::new(|| {
    let axes = |stem| ["x", "y", "z"].map(|axis| formatted_label(format_args!("{stem}_{axis}")));
    Words {
        domain: recorder::domain(Source::LevelZero, b"level-zero"),
        group_size: axes("group_size"),
        group_count: axes("group_count"),
        direction: label(b"direction"),
        bytes: label(b"bytes"),
        kernel: label(b"kernel"),
        result: label(b"result"),
    }
});

pub(crate) struct Words {
    domain: Label,
    group_size: [Label; 3],
    group_count: [Label; 3],
    direction: Label,
    bytes: Label,
    kernel: Label,
    result: Label,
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
    recorder::end_with(
        call,
        &[Arg::new(WORDS.result, Value::Name(formatted_label(format_args!("{result}"))))],
    );
}

/// `None` if the work is not being recorded.
pub(crate) fn submit(work: &Work) -> Option<Key> {
    let words = &*WORDS;
    let (mut args, mut count) = ([Arg::new(words.bytes, Value::Uint(0)); 6], 0);
    let mut add = |key, value| {
        args[count] = Arg::new(key, value);
        count += 1;
    };
    let kind = match work.shape {
        Shape::Kernel { group_size, group_count } => {
            for (keys, sizes) in [(&words.group_size, group_size), (&words.group_count, group_count)] {
                if let Some(sizes) = sizes {
                    (0..3).for_each(|axis| add(keys[axis], Value::Uint(sizes[axis].into())));
                }
            }
            Kind::Kernel
        }
        Shape::Copy { direction, bytes } => {
            add(words.direction, Value::Name(label(direction.as_bytes())));
            bytes.inspect(|&bytes| add(words.bytes, Value::Uint(bytes)));
            Kind::Copy
        }
        Shape::Range => Kind::DeviceRange,
    };
    recorder::open(kind, work.name, None, &args[..count])
}

pub(crate) fn complete(key: Key, device: Label, queue: Label, start_ns: u64, end_ns: u64) {
    let times = [Arg::start(Time::Raw(start_ns)), Arg::end(Time::Raw(end_ns))];
    recorder::close(key, &[times[0], times[1], Arg::device(device), Arg::queue(queue)]);
}

/// Counts submitted work as lost.
pub(crate) fn abandon(key: Key) {
    cancel(key);
    recorder::count(Count::LostDeviceTime);
}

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
