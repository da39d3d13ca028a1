//! The `.rmk` file format, shared by the writer and the reader. `docs/format.md` gives it byte by byte.
//!
//! A file is a [header] page, then [blocks](block). Blocks of events hold [records](record).
//! Every number is little-endian, and every length a multiple of four.

pub mod block;
mod checksum;
pub mod control;
pub mod fields;
pub mod filter;
pub mod header;
pub mod limits;
pub mod record;
pub mod tally;
pub mod text;

pub use checksum::checksum;

/// The extension of trace files.
pub const EXTENSION: &str = "rmk";
/// The extension of a trace file that is only for [guests](block::GUEST).
pub const GUESTS_EXTENSION: &str = "guests";

/// Whether the path has the extension of a trace file.
pub fn is_trace_file(path: &std::path::Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION || extension == GUESTS_EXTENSION)
}

/// Declares an enum whose numbers are part of the format, each with the word that users see.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $number:literal $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum $name {
            $($(#[$about])* #[doc = ""] #[doc = concat!("Shown as \"", $word, "\".")] $variant = $number,)*
        }

        impl $name {
            /// Every value, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The value with this number in a file.
            pub fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// What users see.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }
    };
}

numbered! {
    /// Which interface an annotation came through.
    Source {
        Rust = 0 "rust",
        Itt = 1 "itt",
        Roctx = 2 "roctx",
        Nvtx = 3 "nvtx",
        LevelZero = 4 "level-zero",
        Hip = 5 "hip",
        Hsa = 6 "hsa",
    }
}

impl Source {
    /// Whether its ranges are API calls, and its other names those of device work.
    pub fn is_gpu_runtime(self) -> bool {
        matches!(self, Self::LevelZero | Self::Hip | Self::Hsa)
    }
}

numbered! {
    /// What an event is.
    Kind {
        Range = 0 "range",
        Task = 1 "task",
        Frame = 2 "frame",
        Mark = 3 "mark",
        Counter = 4 "counter",
        /// A range whose source is a GPU runtime.
        Api = 5 "api",
        Kernel = 6 "kernel",
        Copy = 7 "copy",
        DeviceRange = 8 "device_range",
    }
}

impl Kind {
    /// Whether this is work on a device.
    pub fn is_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::DeviceRange)
    }
}

numbered! {
    /// The counters in a file's header. Numbers below 8 count lost events, 8 to 15 misuse.
    /// Each text follows a number, and `{a|b}` in it gives the forms for one and for several.
    Count {
        LostSizeLimit = 0 "event{|s} lost at the size limit",
        LostWriteFailed = 1 "event{|s} lost because the trace could not be written",
        LostReentrant = 2 "event{|s} lost because {it|they} interrupted another annotation",
        LostTooDeep = 3 "event{|s} lost past the nesting limit",
        LostTooManyThreads = 4 "event{|s} lost past the thread limit",
        LostDeviceTime = 5 "event{|s} lost because the device gave no time",
        LostNoFile = 6 "event{|s} lost by processes that could not create a file (a full disk, or no permission)",
        UnmatchedEnd = 8 "end{|s} with no matching begin",
        UnknownId = 9 "call{|s} with an unknown id or handle",
        NullName = 10 "call{|s} with a NULL name",
        TooManyNames = 16 "{use of a name|uses of names} past the name limit, shown as (too many names)",
        CutText = 17 "{name or argument|names or arguments} cut at {its|their} size limit",
        LostEnd = 18 "end{|s} that could not be written, leaving {its range|their ranges} unfinished",
        ClockWentBack = 19 "backward jump{|s} of the tick counter (RANGEMARK_CLOCK=os avoids them)",
        UnkeptTask = 20 "task{|s} past the flight recorder's limit of open tasks",
    }
}

impl Count {
    /// Whether each unit is an event that is missing from the trace.
    pub fn is_loss(self) -> bool {
        (self as u8) < 8
    }

    /// Whether each unit is a wrong call by the program.
    pub fn is_misuse(self) -> bool {
        (8..16).contains(&(self as u8))
    }
}

/// The `u32` at `at`, if `bytes` reaches that far.
#[inline]
pub fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// The `u64` at `at`, if `bytes` reaches that far.
#[inline]
pub fn u64_at(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}

fn put(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..at + value.len()].copy_from_slice(value);
}
