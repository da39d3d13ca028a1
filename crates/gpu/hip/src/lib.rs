//! Internal to `rangemark`: a rocprofiler-sdk 1.x tool that records HIP and HSA calls, kernels and copies.
//!
//! It is a library of its own because the ROCm runtime aborts a process in which `rocprofiler_configure` is
//! visible and the SDK is missing. It takes callbacks, not buffers, so each event is written as it happens.
//!
//! A failed allocation would abort the program, so the heap is used only through `try_reserve`.

#![cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
#![allow(unsafe_code, reason = "every module is called by the SDK")]

mod abi;
mod calls;
mod device;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rangemark_recorder::text::Lossy;
use rangemark_recorder::{self as recorder, KeepErrno, Role, Settings};

use abi::{ClientId, ConfigureResult, Record, Sdk, kind};

/// Set before the context starts, and so before any callback.
static TOOL: OnceLock<Tool> = OnceLock::new();

struct Tool {
    calls: calls::Calls,
    device: device::Work,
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
    // SAFETY: this is the layout of 1.x.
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
    let [major, minor, patch] = [version / 10_000, version / 100 % 100, version % 100];
    if major != 1 {
        warn(format_args!(
            "HIP is not traced: rocprofiler-sdk is {major}.{minor}.{patch}, and only 1.x (ROCm 7) will do"
        ));
    }
    major == 1
}

fn warn(text: fmt::Arguments<'_>) {
    recorder::log::warn(text);
    recorder::note(text);
}

#[cold]
fn warn_out_of_memory() {
    static SAID: AtomicBool = AtomicBool::new(false);
    if !SAID.swap(true, Relaxed) {
        warn(format_args!(
            "out of memory: some HIP work is counted as lost, or lacks the name of its kernel or agent"
        ));
    }
}

/// Keeps `errno` and any panic from the program.
fn guarded<T: Default>(work: impl FnOnce() -> T) -> T {
    let _errno = KeepErrno::new();
    recorder::guard(work)
}

/// Always reports success: a tool that fails only records less.
extern "C" fn initialize(_finalize: *mut c_void, _data: *mut c_void) -> c_int {
    guarded(|| match Sdk::find() {
        Ok(sdk) => _ = start(sdk),
        Err(name) => {
            warn(format_args!("HIP is not traced: rocprofiler-sdk has no {}", Lossy(name.to_bytes())))
        }
    });
    0
}

fn start(sdk: Sdk) -> Option<()> {
    let check = |what: &str, call: &str, status: c_int| {
        if status != 0 {
            warn(format_args!("{what} not traced: rocprofiler_{call} failed with status {status}"));
        }
        (status == 0).then_some(())
    };
    let mut context = 0;
    // SAFETY: the SDK allows these calls during a tool's initialisation, and the pointers are to live values.
    unsafe {
        check("HIP is", "create_context", (sdk.create_context)(&mut context))?;
        TOOL.set(Tool { calls: calls::Calls::new(sdk), device: device::Work::new(sdk) }).ok()?;
        for (kind, what) in kind::TRACED {
            let status =
                (sdk.configure_callback_tracing_service)(context, kind, null(), 0, callback, null_mut());
            check(what, "configure_callback_tracing_service", status);
        }
        check("HIP is", "start_context", (sdk.start_context)(context))
    }
}

extern "C" fn finalize(_data: *mut c_void) {
    guarded(|| {
        if let Some(tool) = TOOL.get().filter(|_| !recorder::is_forked()) {
            tool.device.count_unfinished();
        }
    });
}

unsafe extern "C" fn callback(record: Record, carried: *mut u64, _data: *mut c_void) {
    // SAFETY: the SDK keeps this word for us from a record's entry to its exit.
    let (Some(tool), Some(carried)) = (TOOL.get(), unsafe { carried.as_mut() }) else { return };
    // SAFETY: the SDK's payload is that of the record's kind.
    guarded(|| unsafe {
        match record.kind {
            kind::CODE_OBJECT => tool.device.on_code_object(&record),
            kind::HIP_STREAM => device::on_stream(&record, carried),
            kind::KERNEL_DISPATCH => tool.device.on_dispatch(&record),
            kind::MEMORY_COPY => tool.device.on_copy(&record, carried),
            _ => tool.calls.on_call(&record, carried),
        };
    });
}

/// # Safety
///
/// `text` must be null, or end with a NUL and outlive the result.
unsafe fn text<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: passed on from the caller.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}
