//! The driver as the tracer reaches it: the loader, short names for handles, and the failures of its own calls.

use std::sync::atomic::{AtomicPtr, Ordering};

use level_zero_sys::*;

use crate::memory::OutOfMemory;
use crate::warning::{warn, warn_out_of_memory};

pub(crate) type ZeContext = ze_context_handle_t;
pub(crate) type ZeDevice = ze_device_handle_t;
pub(crate) type ZeEvent = ze_event_handle_t;
pub(crate) type ZeFence = ze_fence_handle_t;
pub(crate) type ZeImage = ze_image_handle_t;
pub(crate) type ZeKernel = ze_kernel_handle_t;
pub(crate) type ZeList = ze_command_list_handle_t;
pub(crate) type ZePool = ze_event_pool_handle_t;
pub(crate) type ZeQueue = ze_command_queue_handle_t;

pub(crate) const NO_EVENT: ZeEvent = ze_event_handle_t(std::ptr::null_mut());

static ATTACHED: AtomicPtr<Loader> = AtomicPtr::new(std::ptr::null_mut());

/// The loader, once this copy's tracer is attached to it.
pub(crate) fn attached_loader() -> Option<&'static Loader> {
    // Acquire pairs with the store in `set_attached_loader`.
    let loader = ATTACHED.load(Ordering::Acquire);
    // SAFETY: it is null, or came from a `&'static Loader`.
    unsafe { loader.as_ref() }
}

pub(crate) fn set_attached_loader(ze: &'static Loader) {
    ATTACHED.store(std::ptr::from_ref(ze).cast_mut(), Ordering::Release);
}

/// Why the tracer could not do something that timing needs.
#[derive(Debug)]
pub(crate) enum TimingError {
    /// The driver refused a call that the tracer made for itself.
    Call {
        name: &'static str,
        result: ze_result_t,
    },
    OutOfMemory,
}

impl From<OutOfMemory> for TimingError {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

impl TimingError {
    #[cold]
    pub fn warn(self) {
        match self {
            Self::Call { name, result } => warn(format_args!(
                "{name} failed with {result}: Level Zero work that it leaves untimed is counted as lost"
            )),
            Self::OutOfMemory => warn_out_of_memory(),
        }
    }
}

pub(crate) fn check(name: &'static str, result: ze_result_t) -> Result<(), TimingError> {
    if result == ZE_RESULT_SUCCESS { Ok(()) } else { Err(TimingError::Call { name, result }) }
}
