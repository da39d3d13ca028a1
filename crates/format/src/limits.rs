//! The stated limits. `docs/guarantees.md` says what happens past each.

/// Bytes of a name; the rest is cut.
pub const NAME_BYTES: usize = 16 << 10;
/// Entries in the name table of one copy of the recorder. Past that, a name that cannot travel in its record, such
/// as a domain or a kernel's, becomes [`TOO_MANY_NAMES`].
pub const NAMES: u32 = 1 << 18;
/// Memory for those names, in bytes.
pub const NAME_MEMORY: usize = 44 << 20;
/// What stands for a name past the limits.
pub const TOO_MANY_NAMES: &str = "(too many names)";
/// Bytes of one text argument; the rest is cut.
pub const TEXT_BYTES: usize = 4 << 10;
/// Bytes of all arguments given in one call; those that do not fit are left out.
pub const ARGUMENT_BYTES: usize = 7 << 10;
/// Bytes of a thread's name; the rest is cut.
pub const THREAD_NAME_BYTES: usize = 64;
/// Ranges open at once on one thread; deeper ones are counted as lost.
pub const DEPTH: usize = 4096;
/// A range with this many newer ones open may no longer be found by its id.
pub const TAGGED_DEPTH: usize = 64;
/// Threads that record at once; the events of further ones are counted as lost.
pub const THREADS: usize = 1 << 15;
/// Open tasks that the flight recorder keeps however old they are.
pub const OPEN_TASKS: usize = 1 << 16;
/// The keys of one thread's links count up through blocks of this many, which start at its multiples.
pub const KEY_BATCH: u64 = 1 << 12;
/// Notes per file; later ones are left out.
pub const NOTES: u32 = 256;
/// Bytes of a path or a filter.
pub const PATH_BYTES: usize = 4096;
/// The size at which a process stops recording, unless the user sets another.
pub const DEFAULT_MAX_SIZE: u64 = 8 << 30;
/// The least size of the flight recorder.
pub const MIN_KEEP_LAST: u64 = 128 << 10;

/// Items in `RANGEMARK_SNAPSHOT`.
pub const TRIGGERS: usize = 8;
/// What a trace's snapshots may take of the disk. The first is taken whatever its size.
pub const SNAPSHOT_BYTES: u64 = 1 << 30;
/// How many snapshots a trace may have.
pub const SNAPSHOTS: u64 = 100;

/// The size of the ring of a flight recorder that is asked to keep `bytes`.
pub fn ring_size(bytes: u64) -> u64 {
    bytes.clamp(MIN_KEEP_LAST, 1 << 60) & !3
}

/// A thread reads its CPU clock at its first record this long after the last reading, or twice as long after it if its
/// records come densely.
pub const CPU_PERIOD_NS: u64 = 50_000;
