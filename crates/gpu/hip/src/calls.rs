//! HIP and HSA calls.

use std::num::NonZeroU32;
use std::ptr::{null, null_mut};

use rangemark_recorder::{self as recorder, Arg, Name, Source, Token, Value};

use crate::abi::{ENTER, EXIT, HIP_RETURN_BYTES, Record, Sdk, kind};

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

pub(crate) struct Calls {
    sdk: Sdk,
    hip: &'static Name,
    hsa: &'static Name,
}

impl Calls {
    pub fn new(sdk: Sdk) -> Self {
        Self { sdk, hip: recorder::domain(Source::Hip, b"hip"), hsa: recorder::domain(Source::Hsa, b"hsa") }
    }

    /// # Safety
    ///
    /// The record must be of one of the API kinds.
    pub unsafe fn on_call(&self, record: &Record, carried: &mut u64) -> Option<()> {
        if record.phase == ENTER {
            let is_hip = matches!(record.kind, kind::HIP_RUNTIME_API | kind::HIP_COMPILER_API);
            let name = recorder::name(if is_hip { self.hip } else { self.hsa }, self.name(record));
            *carried = recorder::begin(name).map_or(0, |token| token.0.get().into());
        } else if record.phase == EXIT {
            let token = Token(NonZeroU32::new(*carried as u32)?);
            // SAFETY: passed on from the caller.
            match unsafe { self.failure(record) } {
                Some(error) => recorder::end_with(
                    token,
                    &[Arg::new(recorder::label(b"result"), Value::Uint(error.into()))],
                ),
                None => recorder::end(token),
            }
        }
        Some(())
    }

    fn name(&self, record: &Record) -> &'static [u8] {
        let mut name = null();
        // SAFETY: the SDK gives a string constant, or leaves `name` null. The length is optional.
        unsafe {
            (self.sdk.query_callback_tracing_kind_operation_name)(
                record.kind,
                record.operation,
                &mut name,
                null_mut(),
            );
            crate::text(name).unwrap_or(b"(unknown call)")
        }
    }

    unsafe fn failure(&self, record: &Record) -> Option<u32> {
        if record.kind != kind::HIP_RUNTIME_API {
            return None;
        }
        // SAFETY: the payload starts with its size and ends with the return value, after arguments that grow.
        let status = unsafe {
            let size = *record.payload.cast::<usize>().as_ref()?;
            record.payload.byte_add(size.checked_sub(HIP_RETURN_BYTES)?).cast::<u32>().read_unaligned()
        };
        (status != 0 && status != HIP_ERROR_NOT_READY && !NO_STATUS.contains(&self.name(record)))
            .then_some(status)
    }
}
