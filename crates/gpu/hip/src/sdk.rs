//! The SDK's functions, looked up in the copy that has loaded the tool.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::ptr::{null, null_mut};

use rangemark_recorder::bytes::c_text;
use rangemark_recorder::text::Lossy;

use crate::abi::{self, AgentData, CallbackRecord};

/// Its second argument is a word that the SDK keeps for the tool from a record's entry to its exit.
pub(crate) type RecordCallback = unsafe extern "C" fn(CallbackRecord, *mut u64, *mut c_void);
type AgentsCallback = unsafe extern "C" fn(u32, *const *const c_void, usize, *mut c_void) -> c_int;

#[derive(Clone, Copy)]
pub(crate) enum SdkError {
    Missing(&'static CStr),
    Failed { function: &'static str, status: c_int },
}

impl fmt::Display for SdkError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing(function) => write!(f, "rocprofiler-sdk has no {}", Lossy(function.to_bytes())),
            Self::Failed { function, status } => {
                write!(f, "rocprofiler_{function} failed with status {status}")
            }
        }
    }
}

fn check(function: &'static str, status: c_int) -> Result<(), SdkError> {
    if status == 0 { Ok(()) } else { Err(SdkError::Failed { function, status }) }
}

#[derive(Clone, Copy)]
pub(crate) struct Sdk {
    create_context: unsafe extern "C" fn(*mut u64) -> c_int,
    start_context: unsafe extern "C" fn(u64) -> c_int,
    configure_service:
        unsafe extern "C" fn(u64, u32, *const u32, usize, RecordCallback, *mut c_void) -> c_int,
    query_operation_name: unsafe extern "C" fn(u32, u32, *mut *const c_char, *mut u64) -> c_int,
    query_agents: unsafe extern "C" fn(u32, AgentsCallback, usize, *mut c_void) -> c_int,
}

impl Sdk {
    pub fn find() -> Result<Self, SdkError> {
        // If the SDK is not loaded under this name, the handle is null, which is RTLD_DEFAULT.
        // SAFETY: the name ends with a NUL, and with RTLD_NOLOAD no initialiser runs.
        let library =
            unsafe { libc::dlopen(c"librocprofiler-sdk.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        let address = |name: &'static CStr| {
            // SAFETY: the handle is `dlopen`'s or RTLD_DEFAULT, and the name ends with a NUL.
            let address = unsafe { libc::dlsym(library, name.as_ptr()) };
            if address.is_null() { Err(SdkError::Missing(name)) } else { Ok(address) }
        };
        macro_rules! function {
            ($name:literal) => {{
                let address = address($name)?;
                // SAFETY: the field that this fills has the signature that the SDK's headers give the function.
                unsafe { std::mem::transmute_copy(&address) }
            }};
        }
        Ok(Self {
            create_context: function!(c"rocprofiler_create_context"),
            start_context: function!(c"rocprofiler_start_context"),
            configure_service: function!(c"rocprofiler_configure_callback_tracing_service"),
            query_operation_name: function!(c"rocprofiler_query_callback_tracing_kind_operation_name"),
            query_agents: function!(c"rocprofiler_query_available_agents"),
        })
    }

    /// It succeeds only while the SDK is initialising the tool.
    pub fn create_context(&self) -> Result<u64, SdkError> {
        let mut context = 0;
        // SAFETY: the SDK writes one id to `context`.
        check("create_context", unsafe { (self.create_context)(&mut context) })?;
        Ok(context)
    }

    /// Asks for a callback on every operation of a kind.
    pub fn subscribe(&self, context: u64, kind: u32, callback: RecordCallback) -> Result<(), SdkError> {
        // SAFETY: a null list of no operations stands for all, and the SDK never unloads a tool.
        let status = unsafe { (self.configure_service)(context, kind, null(), 0, callback, null_mut()) };
        check("configure_callback_tracing_service", status)
    }

    pub fn start_context(&self, context: u64) -> Result<(), SdkError> {
        // SAFETY: it takes only an id, which the SDK checks.
        check("start_context", unsafe { (self.start_context)(context) })
    }

    /// The name of the function that a record is about.
    pub fn operation_name(&self, record: &CallbackRecord) -> &'static [u8] {
        let mut name = null();
        // SAFETY: the SDK writes one pointer to `name`. The place for the length is optional.
        unsafe { (self.query_operation_name)(record.kind, record.operation, &mut name, null_mut()) };
        // SAFETY: the SDK has given a string constant, or left `name` null.
        unsafe { c_text(name) }.unwrap_or(b"(unknown call)")
    }

    /// Calls `visit` with the address of each agent's `rocprofiler_agent_v0_t`. It must not panic.
    pub fn for_each_agent(&self, mut visit: &mut dyn FnMut(*const c_void)) -> Result<(), SdkError> {
        unsafe extern "C" fn visit_all(
            _version: u32,
            agents: *const *const c_void,
            count: usize,
            visit: *mut c_void,
        ) -> c_int {
            // SAFETY: the SDK hands back the pointer to `visit` that it was given, during the same call.
            let visit = unsafe { &mut *visit.cast::<&mut dyn FnMut(*const c_void)>() };
            for index in 0..count {
                // SAFETY: the SDK passes an array of `count` addresses.
                visit(unsafe { agents.wrapping_add(index).read() });
            }
            0
        }
        let visit = (&raw mut visit).cast();
        // SAFETY: `visit_all` takes its last argument for a pointer to `visit`.
        let status =
            unsafe { (self.query_agents)(abi::AGENT_VERSION_0, visit_all, size_of::<AgentData>(), visit) };
        check("query_available_agents", status)
    }
}
