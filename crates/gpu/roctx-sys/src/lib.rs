//! AMD's roctx marker API, loaded at run time: nothing of ROCm is needed to build or to link.
//!
//! There are two generations of the library, and each profiler listens to only one:
//!
//! | library | profilers |
//! | --- | --- |
//! | [`SDK_LIBRARIES`], from ROCm 6.2 | rocprofv3, rocprof-sys |
//! | [`LEGACY_LIBRARIES`] | rocprof, rocprofv2, omnitrace |
//!
//! Loading never uses Rust's allocator, and a library that was loaded stays loaded, so the function
//! pointers are good for the life of the process. Outside Linux no library is ever found.
//!
//! ```
//! use roctx_sys::{Roctx, SDK_LIBRARIES};
//!
//! // SAFETY: these are the names of AMD's library.
//! let roctx = SDK_LIBRARIES.iter().find_map(|name| unsafe { Roctx::open(name) });
//! if let Some(roctx) = roctx {
//!     // SAFETY: the message is a C string.
//!     unsafe { (roctx.range_push)(c"step".as_ptr()) };
//!     // SAFETY: this thread has a range open.
//!     unsafe { (roctx.range_pop)() };
//! }
//! ```

#![no_std]
#![allow(unsafe_code)]
#![warn(missing_docs)]

mod sys;

use core::ffi::{CStr, c_char, c_int, c_void};

/// The file names of rocprofiler-sdk's library, newest first.
pub const SDK_LIBRARIES: &[&CStr] =
    &[c"librocprofiler-sdk-roctx.so.1", c"librocprofiler-sdk-roctx.so.0", c"librocprofiler-sdk-roctx.so"];

/// The file names of roctracer's library.
pub const LEGACY_LIBRARIES: &[&CStr] = &[c"libroctx64.so.4", c"libroctx64.so"];

/// The functions of one roctx library. The optional ones are absent from the legacy generation.
///
/// Never pass a null message or pop an empty stack: some profilers abort. They copy a message during
/// the call.
///
/// ```
/// // SAFETY: this is the name of AMD's library.
/// if let Some(roctx) = unsafe { roctx_sys::Roctx::open(c"libroctx64.so.4") } {
///     // SAFETY: the message is a C string.
///     unsafe { (roctx.mark)(c"checkpoint".as_ptr()) };
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Roctx {
    /// `roctxMarkA`: an instant.
    pub mark: unsafe extern "C" fn(message: *const c_char),
    /// `roctxRangePushA`: opens a range on this thread, and returns its level, counted from 0.
    pub range_push: unsafe extern "C" fn(message: *const c_char) -> c_int,
    /// `roctxRangePop`: closes this thread's innermost range, and returns its level.
    pub range_pop: unsafe extern "C" fn() -> c_int,
    /// `roctxRangeStartA`: opens a range that any thread may stop, and returns its id.
    pub range_start: unsafe extern "C" fn(message: *const c_char) -> u64,
    /// `roctxRangeStop`: closes the range with this id.
    pub range_stop: unsafe extern "C" fn(id: u64),
    /// `roctxGetThreadId`: stores the calling thread's id.
    pub get_thread_id: Option<unsafe extern "C" fn(thread: *mut u64) -> c_int>,
    /// `roctxProfilerPause`: asks the profiler to ignore one thread, or with 0 the whole process.
    pub profiler_pause: Option<unsafe extern "C" fn(thread: u64) -> c_int>,
    /// `roctxProfilerResume`: undoes a pause.
    pub profiler_resume: Option<unsafe extern "C" fn(thread: u64) -> c_int>,
    /// `roctxNameOsThread`: names the calling thread.
    pub name_os_thread: Option<unsafe extern "C" fn(name: *const c_char) -> c_int>,
    /// `roctxNameHsaAgent`: names an `hsa_agent_t`.
    pub name_hsa_agent: Option<unsafe extern "C" fn(name: *const c_char, agent: *const c_void) -> c_int>,
    /// `roctxNameHipDevice`: names a HIP device by its ordinal.
    pub name_hip_device: Option<unsafe extern "C" fn(name: *const c_char, device: c_int) -> c_int>,
    /// `roctxNameHipStream`: names a `hipStream_t`.
    pub name_hip_stream: Option<unsafe extern "C" fn(name: *const c_char, stream: *const c_void) -> c_int>,
}

impl Roctx {
    /// Loads a library by file name or path. `None` if it will not load (`dlerror` says why), or lacks
    /// one of the five calls that both generations have.
    ///
    /// # Safety
    ///
    /// Loading runs the library's initialisers, and its `roctx*` symbols must be what AMD's headers declare.
    #[must_use]
    pub unsafe fn open(library: &CStr) -> Option<Self> {
        // SAFETY: the caller accepts that the library's initialisers run.
        let lookup = unsafe { sys::open(library) }?;
        // SAFETY: the library is never closed, and this function requires that its symbols are AMD's.
        unsafe { Self::from_symbols(lookup) }
    }

    /// Takes the functions from a loader of your own: `lookup` returns a symbol's address, or null.
    ///
    /// A profiler may preload the library that it listens to, so it is best to try
    /// `dlsym(RTLD_DEFAULT, …)` before opening one by name.
    ///
    /// # Safety
    ///
    /// Each address must be the function that AMD's headers declare under that name, and stay loaded.
    #[must_use]
    pub unsafe fn from_symbols(mut lookup: impl FnMut(&CStr) -> *mut c_void) -> Option<Self> {
        macro_rules! function {
            ($name:literal) => {{
                let address = lookup($name);
                // SAFETY: the address is that of a function with the field's signature, or null, which is `None`.
                unsafe { core::ptr::from_ref(&address).cast::<Option<_>>().read() }
            }};
        }
        Some(Self {
            range_push: function!(c"roctxRangePushA")?,
            range_pop: function!(c"roctxRangePop")?,
            range_start: function!(c"roctxRangeStartA")?,
            range_stop: function!(c"roctxRangeStop")?,
            mark: function!(c"roctxMarkA")?,
            get_thread_id: function!(c"roctxGetThreadId"),
            profiler_pause: function!(c"roctxProfilerPause"),
            profiler_resume: function!(c"roctxProfilerResume"),
            name_os_thread: function!(c"roctxNameOsThread"),
            name_hsa_agent: function!(c"roctxNameHsaAgent"),
            name_hip_device: function!(c"roctxNameHipDevice"),
            name_hip_stream: function!(c"roctxNameHipStream"),
        })
    }
}

/// What a legacy profiler gives to `roctxRegisterTracerCallback`, to hear of each call.
///
/// `domain` is [`TRACER_DOMAIN`], and `operation` is one of [`tracer_operation`].
pub type TracerCallback = unsafe extern "C" fn(domain: u32, operation: u32, data: *mut TracerData) -> c_int;

/// roctracer's `ACTIVITY_DOMAIN_ROCTX`.
pub const TRACER_DOMAIN: u32 = 6;

/// The arguments of the call that a [`TracerCallback`] hears of.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TracerData {
    /// The message of a mark, a push or a start.
    pub message: *const c_char,
    /// The range's id, for a start or a stop.
    pub id: u64,
}

/// Which call a [`TracerCallback`] hears of.
pub mod tracer_operation {
    /// `roctxMarkA`.
    pub const MARK: u32 = 0;
    /// `roctxRangePushA`.
    pub const RANGE_PUSH: u32 = 1;
    /// `roctxRangePop`.
    pub const RANGE_POP: u32 = 2;
    /// `roctxRangeStartA`.
    pub const RANGE_START: u32 = 3;
    /// `roctxRangeStop`.
    pub const RANGE_STOP: u32 = 4;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_that_will_not_load_gives_none() {
        // SAFETY: there is no such library, so nothing runs.
        assert!(unsafe { Roctx::open(c"/no/such/libroctx64.so") }.is_none());
    }

    #[test]
    fn a_library_without_the_basic_calls_gives_none() {
        // SAFETY: no address is returned.
        assert!(unsafe { Roctx::from_symbols(|_| core::ptr::null_mut()) }.is_none());
    }
}
