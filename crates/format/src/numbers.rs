//! The enumerations whose numbers are part of the format. A later release may add to each.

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
        Cuda = 7 "cuda",
        /// `rangemark.h` and the Fortran module.
        C = 8 "c",
        Python = 9 "python",
        /// What a reader gives for a source of a later release. No recorder writes it.
        Unknown = 255 "unknown",
    }
}

impl Source {
    /// Whether its ranges are API calls, and its other names those of device work.
    pub fn is_gpu_runtime(self) -> bool {
        matches!(self, Self::LevelZero | Self::Hip | Self::Hsa | Self::Cuda)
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
    /// Whether this is a stretch of one thread's time, which an API call is too.
    #[inline]
    pub fn is_range(self) -> bool {
        matches!(self, Self::Range | Self::Api)
    }

    /// Whether this is work on a device.
    pub fn is_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::DeviceRange)
    }
}

numbered! {
    /// The counters in a file's header. [`CountClass`] tells what each number stands for.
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
        WrongValue = 11 "value{|s} of a type that cannot be recorded",
        TooManyNames = 16 "{use of a name|uses of names} past the name limit, shown as (too many names)",
        CutText = 17 "{name or argument|names or arguments} cut at {its|their} size limit",
        LostEnd = 18 "end{|s} that could not be written, leaving {its range|their ranges} unfinished",
        ClockWentBack = 19 "backward jump{|s} of the tick counter (RANGEMARK_CLOCK=os avoids them)",
        UnkeptTask = 20 "task{|s} past the flight recorder's limit of open tasks",
        SkippedSnapshot = 21 "snapshot{|s} {was|were} not taken, being too soon after the last or past the limit on their size",
    }
}

impl Count {
    /// How many counters a header has room for.
    pub const SLOTS: usize = 32;

    /// Whether each unit is an event that is missing from the trace.
    pub fn is_loss(self) -> bool {
        CountClass::of(self as usize) == CountClass::Loss
    }

    /// Whether each unit is a wrong call by the program.
    pub fn is_misuse(self) -> bool {
        CountClass::of(self as usize) == CountClass::Misuse
    }
}

/// What a counter counts. Its number tells, so a reader can add up losses whose cause it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CountClass {
    /// Events that are missing from the trace.
    Loss,
    /// Wrong calls by the program.
    Misuse,
    /// Anything else, such as texts that were cut.
    Other,
}

impl CountClass {
    /// The class of the counter with this number.
    pub fn of(number: usize) -> Self {
        match number {
            0..8 | 24.. => Self::Loss,
            8..16 => Self::Misuse,
            16..24 => Self::Other,
        }
    }
}

numbered! {
    /// Who made a device.
    Vendor {
        Unknown = 0 "unknown",
        Intel = 1 "Intel",
        Amd = 2 "AMD",
        Nvidia = 3 "NVIDIA",
    }
}

numbered! {
    /// Where a copy reads or writes. The letters make up its direction, as in `H2D`.
    Memory {
        Host = 0 "H",
        /// Images count as this too.
        Device = 1 "D",
        /// It migrates between the host and the device.
        Shared = 2 "S",
        /// The driver does not know it, as with memory from `malloc`.
        Unregistered = 3 "M",
    }
}
