//! Result codes and their names.

use std::fmt;

/// What a Level Zero function returns. It displays as its name in `ze_api.h`, or in hexadecimal.
///
/// ```
/// use level_zero_sys::ze_result_t;
///
/// assert_eq!(ze_result_t(0x7000_0001).to_string(), "ZE_RESULT_ERROR_DEVICE_LOST");
/// assert_eq!(ze_result_t(0x1234).to_string(), "0x1234");
/// ```
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ze_result_t(pub u32);

impl ze_result_t {
    /// The name of this code in `ze_api.h`, if this crate knows it.
    ///
    /// ```
    /// assert_eq!(level_zero_sys::ze_result_t(1).name(), Some("ZE_RESULT_NOT_READY"));
    /// ```
    pub fn name(self) -> Option<&'static str> {
        let (name, _) = RESULT_NAMES.iter().find(|(_, code)| *code == self.0)?;
        Some(name)
    }
}

impl fmt::Display for ze_result_t {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => f.write_str(name),
            None => write!(f, "{:#x}", self.0),
        }
    }
}

macro_rules! results {
    ($(#[doc = $doc:literal] $name:ident = $code:literal;)*) => {$(
        #[doc = $doc]
        pub const $name: ze_result_t = ze_result_t($code);
    )*};
}

results! {
    /// The call succeeded.
    ZE_RESULT_SUCCESS = 0;
    /// What was asked about has not finished; not a failure.
    ZE_RESULT_NOT_READY = 1;
    /// `zeInit` has not been called, or found no driver.
    ZE_RESULT_ERROR_UNINITIALIZED = 0x7800_0001;
    /// The loader or the driver lacks the function.
    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE = 0x7800_0003;
    /// The answer is yes; not a failure.
    ZE_RESULT_QUERY_TRUE = 0x7800_0022;
    /// The answer is no; not a failure.
    ZE_RESULT_QUERY_FALSE = 0x7800_0023;
}

pub(crate) const RESULT_NAMES: &[(&str, u32)] = &[
    ("ZE_RESULT_SUCCESS", 0),
    ("ZE_RESULT_NOT_READY", 1),
    ("ZE_RESULT_ERROR_DEVICE_LOST", 0x7000_0001),
    ("ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY", 0x7000_0002),
    ("ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY", 0x7000_0003),
    ("ZE_RESULT_ERROR_MODULE_BUILD_FAILURE", 0x7000_0004),
    ("ZE_RESULT_ERROR_MODULE_LINK_FAILURE", 0x7000_0005),
    ("ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET", 0x7000_0006),
    ("ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE", 0x7000_0007),
    ("ZE_RESULT_EXP_ERROR_DEVICE_IS_NOT_VERTEX", 0x7ff0_0001),
    ("ZE_RESULT_EXP_ERROR_VERTEX_IS_NOT_DEVICE", 0x7ff0_0002),
    ("ZE_RESULT_EXP_ERROR_REMOTE_DEVICE", 0x7ff0_0003),
    ("ZE_RESULT_EXP_ERROR_OPERANDS_INCOMPATIBLE", 0x7ff0_0004),
    ("ZE_RESULT_EXP_RTAS_BUILD_RETRY", 0x7ff0_0005),
    ("ZE_RESULT_EXP_RTAS_BUILD_DEFERRED", 0x7ff0_0006),
    ("ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS", 0x7001_0000),
    ("ZE_RESULT_ERROR_NOT_AVAILABLE", 0x7001_0001),
    ("ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE", 0x7002_0000),
    ("ZE_RESULT_WARNING_DROPPED_DATA", 0x7002_0001),
    ("ZE_RESULT_ERROR_UNINITIALIZED", 0x7800_0001),
    ("ZE_RESULT_ERROR_UNSUPPORTED_VERSION", 0x7800_0002),
    ("ZE_RESULT_ERROR_UNSUPPORTED_FEATURE", 0x7800_0003),
    ("ZE_RESULT_ERROR_INVALID_ARGUMENT", 0x7800_0004),
    ("ZE_RESULT_ERROR_INVALID_NULL_HANDLE", 0x7800_0005),
    ("ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE", 0x7800_0006),
    ("ZE_RESULT_ERROR_INVALID_NULL_POINTER", 0x7800_0007),
    ("ZE_RESULT_ERROR_INVALID_SIZE", 0x7800_0008),
    ("ZE_RESULT_ERROR_UNSUPPORTED_SIZE", 0x7800_0009),
    ("ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT", 0x7800_000a),
    ("ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT", 0x7800_000b),
    ("ZE_RESULT_ERROR_INVALID_ENUMERATION", 0x7800_000c),
    ("ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION", 0x7800_000d),
    ("ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT", 0x7800_000e),
    ("ZE_RESULT_ERROR_INVALID_NATIVE_BINARY", 0x7800_000f),
    ("ZE_RESULT_ERROR_INVALID_GLOBAL_NAME", 0x7800_0010),
    ("ZE_RESULT_ERROR_INVALID_KERNEL_NAME", 0x7800_0011),
    ("ZE_RESULT_ERROR_INVALID_FUNCTION_NAME", 0x7800_0012),
    ("ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION", 0x7800_0013),
    ("ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION", 0x7800_0014),
    ("ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX", 0x7800_0015),
    ("ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE", 0x7800_0016),
    ("ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE", 0x7800_0017),
    ("ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED", 0x7800_0018),
    ("ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE", 0x7800_0019),
    ("ZE_RESULT_ERROR_OVERLAPPING_REGIONS", 0x7800_001a),
    ("ZE_RESULT_WARNING_ACTION_REQUIRED", 0x7800_001b),
    ("ZE_RESULT_ERROR_INVALID_KERNEL_HANDLE", 0x7800_001c),
    ("ZE_RESULT_EXT_RTAS_BUILD_RETRY", 0x7800_001d),
    ("ZE_RESULT_EXT_RTAS_BUILD_DEFERRED", 0x7800_001e),
    ("ZE_RESULT_EXT_ERROR_OPERANDS_INCOMPATIBLE", 0x7800_001f),
    ("ZE_RESULT_ERROR_SURVIVABILITY_MODE_DETECTED", 0x7800_0020),
    ("ZE_RESULT_ERROR_ADDRESS_NOT_FOUND", 0x7800_0021),
    ("ZE_RESULT_QUERY_TRUE", 0x7800_0022),
    ("ZE_RESULT_QUERY_FALSE", 0x7800_0023),
    ("ZE_RESULT_ERROR_INVALID_GRAPH", 0x7800_0024),
    ("ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED", 0x7800_0025),
    ("ZE_RESULT_ERROR_GRAPH_CAPTURE_INVALIDATED", 0x7800_0026),
    ("ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT", 0x7800_0027),
    ("ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING", 0x7800_0028),
    ("ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS", 0x7800_0029),
    ("ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT", 0x7800_002a),
    ("ZE_RESULT_ERROR_UNKNOWN", 0x7fff_fffe),
];
