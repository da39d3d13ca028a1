//! HIP and HSA calls, each of which becomes a range.

use std::num::NonZeroU32;

use rangemark_recorder::{self as recorder, Name, Source, Token, Value, device};

use crate::abi::{CallbackRecord, ENTER, EXIT, HIP_RETURN_BYTES, kind};
use crate::sdk::Sdk;

/// What a query returns for work that has not ended; not a failure.
const HIP_ERROR_NOT_READY: u32 = 600;

/// The runtime's functions that return something other than a `hipError_t`.
const NO_STATUS: [&[u8]; 7] = [
    b"hipApiName",
    b"hipCreateChannelDesc",
    b"hipGetErrorName",
    b"hipGetErrorString",
    b"hipGetStreamDeviceId",
    b"hipKernelNameRef",
    b"hipKernelNameRefByPtr",
];

pub(crate) struct CallTracer {
    sdk: Sdk,
    hip_domain: &'static Name,
    hsa_domain: &'static Name,
}

impl CallTracer {
    pub fn new(sdk: Sdk) -> Self {
        Self {
            sdk,
            hip_domain: recorder::domain(Source::Hip, b"hip"),
            hsa_domain: recorder::domain(Source::Hsa, b"hsa"),
        }
    }

    /// `call_data` holds the range's token, or 0, from the call's entry to its exit.
    ///
    /// # Safety
    ///
    /// The record must be one that the SDK has just passed.
    pub unsafe fn on_call(&self, record: &CallbackRecord, call_data: &mut u64) {
        if record.phase == ENTER {
            let domain = match record.kind {
                kind::HIP_RUNTIME_API | kind::HIP_COMPILER_API => self.hip_domain,
                _ => self.hsa_domain,
            };
            *call_data = match recorder::begin(recorder::name(domain, self.sdk.operation_name(record))) {
                Some(token) => token.0.get().into(),
                None => 0,
            };
        } else if record.phase == EXIT {
            let Some(token) = NonZeroU32::new(*call_data as u32).map(Token) else { return };
            // SAFETY: the record is the SDK's, and its phase is the exit.
            match unsafe { self.error_of(record) } {
                Some(error) => device::end_failed(token, Value::Uint(error.into())),
                None => _ = recorder::end(token),
            }
        }
    }

    /// The `hipError_t` of a call to HIP's runtime that failed.
    ///
    /// # Safety
    ///
    /// The record must be the SDK's, for the exit of a call.
    unsafe fn error_of(&self, record: &CallbackRecord) -> Option<u32> {
        if record.kind != kind::HIP_RUNTIME_API {
            return None;
        }
        // SAFETY: the payload is null, or starts with its size.
        let size = *unsafe { record.payload.cast::<usize>().as_ref() }?;
        // The arguments before the return value grow from release to release, so it is found from the end.
        let returned = record.payload.wrapping_byte_add(size.checked_sub(HIP_RETURN_BYTES)?);
        // SAFETY: that is within the payload, and the call has returned.
        let status = unsafe { returned.cast::<u32>().read_unaligned() };
        if status == 0
            || status == HIP_ERROR_NOT_READY
            || NO_STATUS.contains(&self.sdk.operation_name(record))
        {
            return None;
        }
        Some(status)
    }
}
