//! Threads.

use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{
    CloseHandle, ERROR_INVALID_PARAMETER, HANDLE, LocalFree, WAIT_OBJECT_0,
};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, GetCurrentThreadId, OpenThread, Sleep, THREAD_SYNCHRONIZE, WaitForSingleObject,
};
use windows_sys::w;

use super::error::{KeepErrno, last_code};
use super::text::{characters, fill_with};
use crate::sys::types::ThreadName;

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    /// Whether `ExitProcess` has killed the other threads.
    safe fn RtlDllShutdownInProgress() -> bool;
}

/// The system's id of the calling thread.
pub fn thread_id() -> u32 {
    // SAFETY: the function has no preconditions.
    unsafe { GetCurrentThreadId() }
}

type GetDescription = unsafe extern "system" fn(thread: HANDLE, text: &mut *mut u16) -> i32;

/// A program that imported `GetThreadDescription` would not start on the first versions of Windows 10.
fn description_call() -> Option<GetDescription> {
    // SAFETY: the name ends with a zero.
    let library = unsafe { GetModuleHandleW(w!("kernelbase.dll")) };
    // SAFETY: the name ends with a NUL.
    let address = unsafe { GetProcAddress(library, c"GetThreadDescription".as_ptr().cast()) }?;
    // SAFETY: the function has this signature.
    Some(unsafe { std::mem::transmute::<unsafe extern "system" fn() -> isize, GetDescription>(address) })
}

/// The calling thread's description, padded with zeros.
pub fn thread_name() -> ThreadName {
    let _errno = KeepErrno::new();
    let mut name = [0; size_of::<ThreadName>()];
    let Some(get_description) = description_call() else { return name };
    // SAFETY: the function has no preconditions.
    let thread = unsafe { GetCurrentThread() };
    let mut text = null_mut();
    // SAFETY: the thread is running.
    if unsafe { get_description(thread, &mut text) } < 0 {
        return name;
    }
    let mut length = 0;
    // SAFETY: the text ends with a zero, and no unit before this one was that.
    while unsafe { text.wrapping_add(length).read() } != 0 {
        length += 1;
    }
    // SAFETY: that many units have just been read.
    let units = unsafe { std::slice::from_raw_parts(text, length) };
    fill_with(characters(units), &mut name[..size_of::<ThreadName>() - 1]);
    // SAFETY: the caller is to free the text, which is not used again.
    unsafe { LocalFree(text.cast()) };
    name
}

pub(crate) fn is_thread_gone(_pid: u32, tid: u32) -> bool {
    // SAFETY: the call takes no pointer.
    let thread = unsafe { OpenThread(THREAD_SYNCHRONIZE, 0, tid) };
    if thread.is_null() {
        return last_code() == ERROR_INVALID_PARAMETER;
    }
    // SAFETY: the handle is open.
    let has_ended = unsafe { WaitForSingleObject(thread, 0) } == WAIT_OBJECT_0;
    // SAFETY: the handle was opened above, and is not used again.
    unsafe { CloseHandle(thread) };
    has_ended
}

pub(crate) fn wait_for_other_thread() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { Sleep(1) };
    !RtlDllShutdownInProgress()
}
