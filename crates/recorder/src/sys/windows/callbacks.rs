//! Having the loader call the recorder as threads and the process end.
//!
//! One TLS callback does both. It works in a program and in a DLL, and runs after the one in which Rust destroys its
//! thread-locals, since the linker sorts them by the names of their sections.
//!
//! A process ends in one of two ways:
//!
//! | | other threads | what calls us |
//! | --- | --- | --- |
//! | a program returns from `main`, or calls C's `exit` | still run | `atexit` |
//! | `ExitProcess`, which Rust's `process::exit` is; any exit, as a DLL sees it | have been killed | the TLS callback |
//!
//! The first is used where there is a choice, because a killed thread may have held a lock of the program's allocator.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};

use super::error::KeepErrno;
use crate::sys::last_call::{PendingCall, run_last_call};
use crate::sys::types::OsResult;

const PROCESS_DETACH: u32 = 0;
const THREAD_DETACH: u32 = 3;
/// As many as a POSIX key's destructor gets.
const MAX_ROUNDS: usize = 4;

macro_rules! run_at_load {
    ($function:ident) => {
        #[used]
        #[allow(unsafe_code)]
        // SAFETY: the section holds pointers to functions that take no arguments, which the C runtime calls.
        #[unsafe(link_section = ".CRT$XCU")]
        static AT_LOAD: extern "C" fn() = $function;
    };
}
pub(crate) use run_at_load;

static AT_EXIT: PendingCall = PendingCall::new();

/// There is room for one.
pub(crate) fn at_exit(callback: extern "C" fn()) {
    AT_EXIT.set(callback);
}

pub(crate) fn follow_forks(_callback: extern "C" fn()) -> OsResult<()> {
    Ok(())
}

extern "C" fn process_ends() {
    AT_EXIT.run();
    run_last_call();
}

/// Exit handlers run newest first. If a DLL is unloaded instead, its handlers run then.
extern "C" fn register_exit_handler() {
    unsafe extern "C" {
        safe fn atexit(callback: extern "C" fn()) -> c_int;
    }
    atexit(process_ends);
}
run_at_load!(register_exit_handler);

thread_local! {
    static ARMED: Cell<Option<(ThreadExitKey, *const c_void)>> = const { Cell::new(None) };
}

/// A thread has room for one.
#[derive(Clone, Copy)]
pub(crate) struct ThreadExitKey(extern "C" fn(*mut c_void));

impl ThreadExitKey {
    pub fn create(callback: extern "C" fn(*mut c_void)) -> Option<Self> {
        Some(Self(callback))
    }

    pub fn arm(self, value: *const c_void) {
        ARMED.set(if value.is_null() { None } else { Some((self, value)) });
    }
}

#[used]
// SAFETY: the section holds pointers to functions of this type, which the loader calls.
#[unsafe(link_section = ".CRT$XLY")]
static ON_LOADER_EVENT: extern "system" fn(*mut c_void, u32, *mut c_void) = on_loader_event;

extern "system" fn on_loader_event(_module: *mut c_void, event: u32, _: *mut c_void) {
    if event == PROCESS_DETACH {
        process_ends();
    } else if event == THREAD_DETACH {
        for _ in 0..MAX_ROUNDS {
            let Some((key, value)) = ARMED.take() else { break };
            key.0(value.cast_mut());
        }
    }
}

pub(crate) fn pin_library() {
    let _errno = KeepErrno::new();
    let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    // SAFETY: with these flags the name is an address, which is only compared, and the place for the handle is live.
    unsafe { GetModuleHandleExW(flags, (&raw const AT_EXIT).cast(), &mut null_mut()) };
}
