//! The rows that wait on disk. Each sorts in the order of its fields.

use rangemark_format::device::{DeviceCopy, Launch};
use rangemark_trace::Kind;
use zerocopy::byteorder::native_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::events::{DeviceEvent, DeviceOperation};
use super::names::InternedName;
use super::repeats::PartIndex;
use super::spool::SpooledText;

/// Declares structs that an [`ExternalSorter`](super::sorter::ExternalSorter) can take.
macro_rules! sortable {
    ($($item:item)*) => {
        $(
            #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
            #[repr(C)]
            $item
        )*
    };
}

sortable! {
    pub struct ThreadKey {
        /// The index of the process among those of all runs.
        pub process: u32,
        pub tid: u32,
    }

    /// A time that sorts latest first.
    pub struct LatestFirst(u64);

    /// Where a call lies in the trace. It sorts before the calls within it.
    pub struct CallExtent {
        pub thread: ThreadKey,
        pub start_ns: u64,
        pub end: LatestFirst,
    }

    /// Where a row goes in the trace. Device work has the position of the call that launched it.
    pub struct RowPosition {
        pub call: CallExtent,
        pub correlation: u64,
    }

    /// What ties device work to its call.
    pub struct CorrelationKey {
        pub run: u64,
        pub correlation: u64,
    }

    pub struct StoredKind(u32);

    /// A marker or an API call.
    pub struct CallRow {
        pub position: RowPosition,
        pub kind: StoredKind,
        pub name: InternedName,
        pub part: PartIndex,
        /// Unlike the end in its position, this may be before the start.
        pub end_ns: u64,
        /// The whole text of a marker that has fields.
        pub text_with_fields: SpooledText,
    }

    /// A call once more, in the order in which device work looks for it.
    pub struct LauncherRow {
        pub key: CorrelationKey,
        pub call: CallExtent,
    }

    /// Device work whose call has yet to be found.
    pub struct UnplacedWorkRow {
        pub key: CorrelationKey,
        pub start_ns: u64,
        pub part: PartIndex,
        pub tid: u32,
        pub work: StoredWork,
    }

    pub struct WorkRow {
        pub position: RowPosition,
        pub work: StoredWork,
    }

    /// An `Option<u64>` with no padding.
    pub struct StoredOption {
        is_some: u8,
        value: U64,
    }

    /// A kernel or a copy.
    pub struct StoredWork {
        pub name: InternedName,
        pub start_ns: u64,
        pub end_ns: u64,
        is_copy: u8,
        agent: StoredOption,
        queue: StoredOption,
        stream: StoredOption,
        /// Its [`Launch`] or [`DeviceCopy`], as a trace has it.
        encoded: [u8; ENCODED_BYTES],
    }
}

const ENCODED_BYTES: usize = 4 + 8 * Launch::NUMBERS;

// docs/migrating.md gives the room that an import needs on disk.
static_assertions::assert_eq_size!(CallRow, [u8; 64]);
static_assertions::assert_eq_size!(WorkRow, UnplacedWorkRow, [u8; 216]);

impl LatestFirst {
    pub fn new(ns: u64) -> Self {
        Self(!ns)
    }
}

impl StoredKind {
    pub fn new(kind: Kind) -> Self {
        Self(kind as u32)
    }

    pub fn is(self, kind: Kind) -> bool {
        self == Self::new(kind)
    }
}

impl StoredOption {
    fn new(option: Option<u64>) -> Self {
        Self { is_some: option.is_some().into(), value: option.unwrap_or(0).into() }
    }

    fn get(self) -> Option<u64> {
        if self.is_some == 0 { None } else { Some(self.value.get()) }
    }
}

impl StoredWork {
    pub fn new(name: InternedName, event: &DeviceEvent<'_>) -> Self {
        let mut work = Self {
            name,
            start_ns: event.times.start_ns,
            end_ns: event.times.end_ns,
            is_copy: 0,
            agent: StoredOption::new(None),
            queue: StoredOption::new(None),
            stream: StoredOption::new(event.stream),
            encoded: [0; ENCODED_BYTES],
        };
        match &event.operation {
            DeviceOperation::Kernel { agent, queue, launch } => {
                work.agent = StoredOption::new(*agent);
                work.queue = StoredOption::new(*queue);
                work.set_encoded(launch.encode().as_bytes());
            }
            DeviceOperation::Copy(copy) => {
                work.is_copy = 1;
                work.set_encoded(copy.encode().as_bytes());
            }
        }
        work
    }

    fn set_encoded(&mut self, bytes: &[u8]) {
        self.encoded[..bytes.len()].copy_from_slice(bytes);
    }

    pub fn stream(&self) -> Option<u64> {
        self.stream.get()
    }

    pub fn operation(&self) -> DeviceOperation {
        if self.is_copy != 0 {
            return DeviceOperation::Copy(DeviceCopy::decode(&self.encoded));
        }
        DeviceOperation::Kernel {
            agent: self.agent.get(),
            queue: self.queue.get(),
            launch: Launch::decode(&self.encoded),
        }
    }
}
