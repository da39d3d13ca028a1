//! The process, and what tells it and its host from others.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;
use windows_sys::Win32::Foundation::{FILETIME, HANDLE};
use windows_sys::Win32::System::Environment::GetEnvironmentVariableW;
use windows_sys::Win32::System::LibraryLoader::GetModuleFileNameW;
use windows_sys::Win32::System::Memory::{GetProcessHeap, HEAP_ZERO_MEMORY, HeapAlloc};
use windows_sys::Win32::System::SystemInformation::{ComputerNameDnsHostname, GetComputerNameExW};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessTimes};

use super::clock::{boot_ns, real_ns, since_1970_ns};
use super::error::KeepErrno;
use super::text::{characters, fill_with, push_wide, to_wide};
use crate::bytes::after_last;
use crate::sys::types::OsResult;

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn NtQueryInformationProcess(
        process: HANDLE,
        question: u32,
        answer: *mut c_void,
        size: u32,
        filled: *mut u32,
    ) -> i32;
}

/// Zeros from the system's heap, which is not the program's allocator. They are never freed, so only start-up asks.
fn lasting<T>(count: usize) -> Option<&'static mut [T]> {
    // SAFETY: the function has no preconditions.
    let heap = unsafe { GetProcessHeap() };
    // SAFETY: the heap is the process's own.
    let start = unsafe { HeapAlloc(heap, HEAP_ZERO_MEMORY, count * size_of::<T>()) };
    if start.is_null() {
        return None;
    }
    // SAFETY: the block is aligned, has that size and is never freed, and `T` is only ever an integer.
    Some(unsafe { std::slice::from_raw_parts_mut(start.cast(), count) })
}

/// A NUL follows it.
fn lasting_text(wide: &[u16]) -> Option<&'static [u8]> {
    let bytes = lasting(characters(wide).map(char::len_utf8).sum::<usize>() + 1)?;
    let length = fill_with(characters(wide), bytes);
    Some(&bytes[..length])
}

/// An environment variable's value, as UTF-8.
pub fn env(name: &CStr) -> Option<&'static [u8]> {
    let _errno = KeepErrno::new();
    let mut wide_name = [0; 128];
    to_wide(name.to_bytes(), &mut wide_name);
    // SAFETY: the name ends with a zero, and only the size is asked for.
    let size = unsafe { GetEnvironmentVariableW(wide_name.as_ptr(), null_mut(), 0) };
    if size == 0 {
        return None;
    }
    let value = lasting(size as usize)?;
    // SAFETY: the name ends with a zero, and the call writes at most `size` units.
    unsafe { GetEnvironmentVariableW(wide_name.as_ptr(), value.as_mut_ptr(), size) };
    lasting_text(value)
}

pub(crate) fn process_id() -> u32 {
    std::process::id()
}

pub(crate) fn parent_process_id() -> u32 {
    // A `PROCESS_BASIC_INFORMATION`, whose last word is that id.
    let mut words = [0_usize; 6];
    // SAFETY: the function has no preconditions.
    let process = unsafe { GetCurrentProcess() };
    // SAFETY: the call writes at most the array's size.
    unsafe {
        NtQueryInformationProcess(
            process,
            0,
            words.as_mut_ptr().cast(),
            size_of_val(&words) as u32,
            null_mut(),
        )
    };
    words[5] as u32
}

/// Each user has a temporary folder of their own, so nothing needs to know who owns a file.
pub(crate) fn user_id() -> u32 {
    0
}

/// It has no `.exe`, so that a program's runs have the same name on every system.
pub(crate) fn program_name() -> &'static [u8] {
    let mut wide = [0; PATH_BYTES];
    // SAFETY: module 0 is the program, and the call writes at most the array's length.
    unsafe { GetModuleFileNameW(null_mut(), wide.as_mut_ptr(), wide.len() as u32) };
    match after_last(lasting_text(&wide).unwrap_or(b"program"), b'\\') {
        [stem @ .., b'.', b'e' | b'E', b'x' | b'X', b'e' | b'E'] => stem,
        name => name,
    }
}

pub(crate) fn host_name() -> Text<128> {
    let mut wide = [0; 256];
    let mut length = wide.len() as u32;
    // SAFETY: the call writes at most `length` units.
    unsafe { GetComputerNameExW(ComputerNameDnsHostname, wide.as_mut_ptr(), &mut length) };
    let mut host = Text::new();
    push_wide(&mut host, &wide);
    host
}

/// In nanoseconds since 1970.
pub(crate) fn start_stamp() -> Option<u64> {
    let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the function has no preconditions.
    let process = unsafe { GetCurrentProcess() };
    // SAFETY: all four times are live.
    let result = unsafe { GetProcessTimes(process, &mut created, &mut exited, &mut kernel, &mut user) };
    if result == 0 { None } else { Some(since_1970_ns(created)) }
}

pub(crate) fn start_ns() -> Option<u64> {
    let age_ns = real_ns().saturating_sub(start_stamp()?);
    Some(boot_ns().saturating_sub(age_ns))
}

/// There is no `exec`.
pub(crate) fn exec_random() -> [u8; 16] {
    [0; 16]
}

/// The count of the host's boots, and its name.
pub(crate) fn boot_id(into: &mut [u8; 64]) -> OsResult<&[u8]> {
    /// `BootId` in `KUSER_SHARED_DATA`.
    const BOOT_COUNT: usize = 0x7FFE_02C4;
    // SAFETY: Windows maps that page into every process, readable and at this address.
    let count = unsafe { std::ptr::with_exposed_provenance::<u32>(BOOT_COUNT).read_volatile() };
    let mut id = Text::<64>::new();
    id.print(format_args!("{count}:"));
    id.push(host_name().as_bytes());
    let filled = &mut into[..id.as_bytes().len()];
    filled.copy_from_slice(id.as_bytes());
    Ok(filled)
}

pub(crate) fn time_namespace() -> u64 {
    0
}

pub(crate) fn pid_namespace() -> u64 {
    0
}
