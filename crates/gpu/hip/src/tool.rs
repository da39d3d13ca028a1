//! The functions that the SDK calls: to configure the tool, to start and stop it, and with each record.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use rangemark_recorder::bytes::c_text;
use rangemark_recorder::{self as recorder, Role, Settings, warn};

use crate::abi::{self, CallbackRecord, ClientId, ConfigureResult, KernelSymbol, kind};
use crate::agents::Agents;
use crate::calls::CallTracer;
use crate::guard::guarded;
use crate::sdk::{Sdk, SdkError};
use crate::work::{self, WorkTracer};

/// Set before the context starts, and so before any callback.
static TOOL: OnceLock<HipTool> = OnceLock::new();

struct HipTool {
    calls: CallTracer,
    work: WorkTracer,
}

/// Called by the SDK when it finds this library. Null declines.
///
/// # Safety
///
/// For SDK 1.x, `client` must be null or its `rocprofiler_client_id_t`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_configure(
    version: u32,
    _runtime_version: *const c_char,
    _priority: u32,
    client: *mut c_void,
) -> *mut c_void {
    static mut RESULT: ConfigureResult =
        ConfigureResult { size: size_of::<ConfigureResult>(), initialize, finalize, tool_data: null_mut() };
    if !guarded(|| is_wanted(version)) {
        return null_mut();
    }
    // SAFETY: the SDK is 1.x, so `client` is null or has this layout.
    if let Some(client) = unsafe { client.cast::<ClientId>().as_mut() } {
        client.name = c"rangemark".as_ptr();
    }
    (&raw mut RESULT).cast()
}

/// Readies the recorder, and tells whether to trace under this version of the SDK.
fn is_wanted(version: u32) -> bool {
    recorder::configure(|| recorder::settings_from_env(Settings::DEFAULT));
    recorder::enable(Role::Tool);
    if !recorder::is_enabled() {
        return false;
    }
    let major = version / 10_000;
    if major != 1 {
        let minor = version / 100 % 100;
        let patch = version % 100;
        warn(format_args!(
            "HIP is not traced: rocprofiler-sdk is {major}.{minor}.{patch}, and only 1.x (ROCm 7) will do"
        ));
    }
    major == 1
}

/// Always reports success: a tool that fails only records less.
extern "C" fn initialize(_finalize: *mut c_void, _data: *mut c_void) -> c_int {
    guarded(|| {
        if let Err(error) = start() {
            warn(format_args!("HIP is not traced: {error}"));
        }
    });
    0
}

fn start() -> Result<(), SdkError> {
    let sdk = Sdk::find()?;
    let context = sdk.create_context()?;
    let tool = HipTool { calls: CallTracer::new(sdk), work: WorkTracer::new(Agents::query(&sdk)) };
    if TOOL.set(tool).is_err() {
        // An earlier initialisation is tracing already.
        return Ok(());
    }
    for (kind, subject) in kind::TRACED {
        if let Err(error) = sdk.subscribe(context, kind, callback) {
            warn(format_args!("{subject} not traced: {error}"));
        }
    }
    sdk.start_context(context)
}

extern "C" fn finalize(_data: *mut c_void) {
    guarded(|| {
        let Some(tool) = TOOL.get() else { return };
        // In a forked child, the unfinished work is the parent's.
        if !recorder::is_forked() {
            tool.work.lose_unfinished();
        }
    });
}

unsafe extern "C" fn callback(record: CallbackRecord, call_data: *mut u64, _data: *mut c_void) {
    let Some(tool) = TOOL.get() else { return };
    // SAFETY: the SDK keeps this word for the tool from a record's entry to its exit.
    let Some(call_data) = (unsafe { call_data.as_mut() }) else { return };
    // SAFETY: only the SDK calls this function, so the record is its own.
    guarded(|| unsafe { tool.on_record(&record, call_data) });
}

impl HipTool {
    /// # Safety
    ///
    /// The record must be one that the SDK has just passed, so that its kind says what its payload is.
    unsafe fn on_record(&self, record: &CallbackRecord, call_data: &mut u64) {
        match record.kind {
            kind::CODE_OBJECT if record.operation == abi::KERNEL_SYMBOL_REGISTER => {
                // SAFETY: this operation's payload is a kernel's symbol.
                let Some(symbol) = (unsafe { abi::sized::<KernelSymbol>(record.payload) }) else { return };
                // SAFETY: the name is null, or a C string that lasts as long as the callback.
                if let Some(name) = unsafe { c_text(symbol.name) } {
                    self.work.on_kernel_symbol(record, symbol, name);
                }
            }
            kind::CODE_OBJECT => {}
            kind::HIP_STREAM => {
                // SAFETY: this kind's payload is a stream.
                let stream = unsafe { abi::sized(record.payload) };
                work::on_stream(record, stream, call_data);
            }
            kind::KERNEL_DISPATCH => {
                // SAFETY: this kind's payload is a dispatch.
                if let Some(dispatch) = unsafe { abi::sized(record.payload) } {
                    self.work.on_dispatch(record, dispatch);
                }
            }
            kind::MEMORY_COPY => {
                // SAFETY: this kind's payload is a copy.
                if let Some(copy) = unsafe { abi::sized(record.payload) } {
                    self.work.on_copy(record, copy, call_data);
                }
            }
            // SAFETY: the record is the SDK's, and the other kinds that the tool asks for are all calls.
            _ => unsafe { self.calls.on_call(record, call_data) },
        }
    }
}
