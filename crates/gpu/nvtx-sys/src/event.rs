//! What a mark or a range carries, from `nvToolsExt.h`.

use core::ffi::c_void;
use core::mem::offset_of;

/// `NVTX_VERSION`.
pub const VERSION: u16 = 3;

/// `nvtxEventAttributes_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NvtxEventAttributes {
    pub version: u16,
    pub size: u16,
    pub category: u32,
    pub color_type: i32,
    pub color: u32,
    pub payload_type: u32,
    /// The header's `reserved0`, which counts the blobs of an [`EXTENDED`](payload_type::EXTENDED) payload.
    pub payload_count: u32,
    /// A union. A 32-bit value lies in its first four bytes.
    pub payload: u64,
    pub message_type: i32,
    pub message: *const c_void,
}

const _: () = assert!(size_of::<NvtxEventAttributes>() == 48);
const _: () = assert!(offset_of!(NvtxEventAttributes, payload) == 24);
const _: () = assert!(offset_of!(NvtxEventAttributes, message) == 40);

impl NvtxEventAttributes {
    /// No message, category, colour or payload.
    pub const EMPTY: Self = Self {
        version: VERSION,
        size: size_of::<Self>() as u16,
        category: 0,
        color_type: 0,
        color: 0,
        payload_type: payload_type::NONE,
        payload_count: 0,
        payload: 0,
        message_type: 0,
        message: core::ptr::null(),
    };
}

/// The one `nvtxColorType_t` besides none.
pub const COLOR_ARGB: i32 = 1;

/// `nvtxMessageType_t`.
pub mod message_type {
    pub const NARROW: i32 = 1;
    pub const WIDE: i32 = 2;
    /// A handle that the tool gave out for a string.
    pub const REGISTERED: i32 = 3;
}

/// `nvtxPayloadType_t`.
pub mod payload_type {
    pub const NONE: u32 = 0;
    pub const UINT64: u32 = 1;
    pub const INT64: u32 = 2;
    pub const DOUBLE: u32 = 3;
    pub const UINT32: u32 = 4;
    pub const INT32: u32 = 5;
    pub const FLOAT: u32 = 6;
    /// The payload is the address of an array of the payload extension's `PayloadData`.
    pub const EXTENDED: u32 = 0xDFBD_0009;
}
