//! The counters extension, from `nvToolsExtCounters.h`.

use core::ffi::c_char;

use crate::payload::SemanticsHeader;

pub const EXTENSION_ID: u16 = 4;

/// The reason for a sample without a value that says the counter is zero. The others are "unchanged" and "unavailable".
pub const SAMPLE_ZERO: u8 = 0;

/// `nvtxCounterAttr_t`, as older headers have it.
#[repr(C)]
pub struct CounterAttributes {
    pub size: usize,
    /// The type of a sample, as in `PayloadData`.
    pub schema: u64,
    pub name: *const c_char,
    pub description: *const c_char,
    pub scope: u64,
    pub semantics: *const SemanticsHeader,
}

/// `nvtxCounterAttr_t`, as newer headers have it. The size tells the two apart.
#[repr(C)]
pub struct CounterAttributesWithId {
    pub attributes: CounterAttributes,
    pub id: u64,
}

/// `nvtxCounterBatch_t`. Sizes are in bytes.
#[repr(C)]
pub struct CounterBatch {
    pub counter: u64,
    pub samples: *const u8,
    pub samples_size: usize,
    pub flags: u64,
    pub times: *const u8,
    pub times_size: usize,
}

/// `NVTX3EXT_CBID_*`.
pub mod slot {
    pub const REGISTER: usize = 0;
    pub const SAMPLE_INT64: usize = 1;
    pub const SAMPLE_FLOAT64: usize = 2;
    pub const SAMPLE: usize = 3;
    pub const SAMPLE_NO_VALUE: usize = 4;
    pub const BATCH_SUBMIT: usize = 5;
}

/// `NVTX_COUNTER_BATCH_FLAG_*`. Without either pair, a batch has a time for each sample.
pub mod batch_flag {
    /// The mask of the values below.
    pub const TIMES: u64 = 0xFFFF_FFFF << 32;
    /// The times are that of the first sample and an interval.
    pub const BEGINTIME_INTERVAL_PAIR: u64 = 1 << 32;
    /// The times are that of the last sample and an interval.
    pub const ENDTIME_INTERVAL_PAIR: u64 = 2 << 32;
}
