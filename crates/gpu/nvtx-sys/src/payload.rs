//! The payload extension, from `nvToolsExtPayload.h`: blobs of bytes, and the schemas that describe them.

use core::ffi::{c_char, c_void};
use core::ops::Range;

pub const EXTENSION_ID: u16 = 2;

/// The ids that a program may choose, for schemas, enumerations and counters alike. The tool's own come after them.
pub const STATIC_IDS: Range<u64> = 1 << 24..1 << 32;

/// `nvtxPayloadData_t`: one blob.
#[repr(C)]
pub struct PayloadData {
    /// An [`entry_type`], or the id of a schema or an enumeration.
    pub schema: u64,
    /// `usize::MAX` for a string that ends with a zero.
    pub size: usize,
    pub data: *const u8,
}

/// `nvtxPayloadSchemaAttr_t`, without its last field. Only the fields in the mask are set.
#[repr(C)]
pub struct SchemaAttributes {
    /// Bits of [`schema_field`].
    pub mask: u64,
    pub name: *const c_char,
    /// A [`schema_type`].
    pub kind: u64,
    pub flags: u64,
    pub entries: *const SchemaEntry,
    pub entry_count: usize,
    pub static_size: usize,
    /// The largest alignment of any entry, as with `#pragma pack`.
    pub pack: usize,
    pub id: u64,
}

/// `nvtxPayloadSchemaEntry_t`.
#[repr(C)]
pub struct SchemaEntry {
    /// Bits of [`entry_flag`].
    pub flags: u64,
    /// An [`entry_type`], or the id of a schema or an enumeration.
    pub kind: u64,
    pub name: *const c_char,
    pub description: *const c_char,
    /// An array's length, or the index of the entry that holds it.
    pub detail: usize,
    /// 0 means after the entry before it.
    pub offset: usize,
    pub semantics: *const SemanticsHeader,
    pub reserved: *const c_void,
}

/// `nvtxPayloadEnumAttr_t`, without its last field. Only the fields in the mask are set.
#[repr(C)]
pub struct EnumAttributes {
    /// Bits of [`enum_field`].
    pub mask: u64,
    pub name: *const c_char,
    pub entries: *const EnumEntry,
    pub entry_count: usize,
    pub size: usize,
    pub id: u64,
}

/// `nvtxPayloadEnum_t`.
#[repr(C)]
pub struct EnumEntry {
    pub name: *const c_char,
    pub value: u64,
    pub is_flag: i8,
}

/// `nvtxSemanticsHeader_t`: the start of each item in a linked list of further facts about an entry or a counter.
#[repr(C)]
pub struct SemanticsHeader {
    /// Of the whole item.
    pub size: u32,
    pub id: u16,
    pub version: u16,
    pub next: *const SemanticsHeader,
}

/// `nvtxSemanticsTime_t`.
#[repr(C)]
pub struct TimeSemantics {
    pub header: SemanticsHeader,
    /// A [`timestamp_type`], or a time domain that the program registered.
    pub clock: u64,
}

impl TimeSemantics {
    pub const ID: u16 = 2;
}

const _: () = assert!(size_of::<SchemaAttributes>() == 72);
const _: () = assert!(size_of::<SchemaEntry>() == 64);
const _: () = assert!(size_of::<EnumEntry>() == 24);
const _: () = assert!(size_of::<TimeSemantics>() == 24);

/// `NVTX3EXT_CBID_*`.
pub mod slot {
    pub const SCHEMA_REGISTER: usize = 0;
    pub const ENUM_REGISTER: usize = 1;
    pub const MARK: usize = 2;
    pub const RANGE_PUSH: usize = 3;
    pub const RANGE_POP: usize = 4;
    pub const RANGE_START: usize = 5;
    pub const RANGE_END: usize = 6;
    pub const DOMAIN_IS_ENABLED: usize = 7;
    pub const TIMESTAMP_GET: usize = 8;
    pub const EVENT_SUBMIT: usize = 16;
    pub const EVENT_BATCH_SUBMIT: usize = 17;
}

/// `NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_*`.
pub mod schema_field {
    pub const TYPE: u64 = 1 << 2;
    pub const ENTRIES: u64 = 1 << 4;
    pub const NUM_ENTRIES: u64 = 1 << 5;
    pub const STATIC_SIZE: u64 = 1 << 6;
    pub const ALIGNMENT: u64 = 1 << 7;
    pub const SCHEMA_ID: u64 = 1 << 8;
}

/// `NVTX_PAYLOAD_SCHEMA_TYPE_*`. The others are unions.
pub mod schema_type {
    pub const STATIC: u64 = 1;
    pub const DYNAMIC: u64 = 2;
}

/// `NVTX_PAYLOAD_ENUM_ATTR_FIELD_*`.
pub mod enum_field {
    pub const ENTRIES: u64 = 1 << 2;
    pub const NUM_ENTRIES: u64 = 1 << 3;
    pub const SIZE: u64 = 1 << 4;
    pub const SCHEMA_ID: u64 = 1 << 5;
}

/// `NVTX_PAYLOAD_ENTRY_FLAG_*`.
pub mod entry_flag {
    pub const POINTER: u64 = 1 << 1;
    pub const OFFSET_FROM_BASE: u64 = 1 << 2;
    pub const OFFSET_FROM_HERE: u64 = 1 << 3;
    /// The mask of the `ARRAY_*` values.
    pub const IS_ARRAY: u64 = 7 << 4;
    pub const ARRAY_FIXED_SIZE: u64 = 1 << 4;
    pub const ARRAY_ZERO_TERMINATED: u64 = 2 << 4;
    pub const ARRAY_LENGTH_INDEX: u64 = 3 << 4;
    pub const DEEP_COPY: u64 = 1 << 8;
    pub const HIDE: u64 = 1 << 9;
    pub const EVENT_MESSAGE: u64 = 1 << 10;
    pub const TIMESTAMP: u64 = 2 << 10;
}

/// `NVTX_PAYLOAD_ENTRY_TYPE_*`.
pub mod entry_type {
    pub const CHAR: u64 = 1;
    pub const UCHAR: u64 = 2;
    pub const SHORT: u64 = 3;
    pub const USHORT: u64 = 4;
    pub const INT: u64 = 5;
    pub const UINT: u64 = 6;
    pub const LONG: u64 = 7;
    pub const ULONG: u64 = 8;
    pub const LONGLONG: u64 = 9;
    pub const ULONGLONG: u64 = 10;
    pub const INT8: u64 = 11;
    pub const UINT8: u64 = 12;
    pub const INT16: u64 = 13;
    pub const UINT16: u64 = 14;
    pub const INT32: u64 = 15;
    pub const UINT32: u64 = 16;
    pub const INT64: u64 = 17;
    pub const UINT64: u64 = 18;
    pub const FLOAT: u64 = 19;
    pub const DOUBLE: u64 = 20;
    pub const LONGDOUBLE: u64 = 21;
    pub const SIZE: u64 = 22;
    pub const ADDRESS: u64 = 23;
    pub const WCHAR: u64 = 24;
    pub const CHAR8: u64 = 25;
    pub const CHAR16: u64 = 26;
    pub const CHAR32: u64 = 27;
    pub const BYTE: u64 = 32;
    pub const INT128: u64 = 33;
    pub const UINT128: u64 = 34;
    pub const FLOAT16: u64 = 42;
    pub const FLOAT32: u64 = 43;
    pub const FLOAT64: u64 = 44;
    pub const FLOAT128: u64 = 45;
    pub const BF16: u64 = 50;
    pub const TF32: u64 = 52;
    pub const RANGE_ID: u64 = 67;
    pub const CATEGORY: u64 = 68;
    pub const COLOR_ARGB: u64 = 69;
    pub const SCOPE_ID: u64 = 70;
    pub const PID_UINT32: u64 = 71;
    pub const PID_UINT64: u64 = 72;
    pub const TID_UINT32: u64 = 73;
    pub const TID_UINT64: u64 = 74;
    pub const CSTRING: u64 = 75;
    pub const CSTRING_UTF8: u64 = 76;
    pub const CSTRING_UTF16: u64 = 77;
    pub const CSTRING_UTF32: u64 = 78;
    pub const REGISTERED_STRING: u64 = 80;
    /// `NVTX_TYPE_PAYLOAD_SCHEMA_REFERENCED`: a blob that is only there for others to point into.
    pub const REFERENCED: u64 = 1022;
}

/// `NVTX_TIMESTAMP_TYPE_*`.
pub mod timestamp_type {
    /// The clock of `nvtxTimestampGet`.
    pub const TOOL_PROVIDED: u64 = 1;
    pub const REALTIME: u64 = 12;
    pub const REALTIME_COARSE: u64 = 13;
    pub const MONOTONIC: u64 = 14;
    pub const MONOTONIC_RAW: u64 = 15;
    pub const MONOTONIC_COARSE: u64 = 16;
    pub const BOOTTIME: u64 = 17;
    pub const CPP_STEADY_CLOCK: u64 = 50;
    pub const CPP_SYSTEM_CLOCK: u64 = 52;
}
