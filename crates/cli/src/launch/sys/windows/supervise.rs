//! Runs a program as if we were not there. `unix/supervise.rs` says what each item must do.
//!
//! Ctrl-C goes to every process on the console, so it is enough to sit it out. To kill this process kills the program
//! and its children: all are in one job, whose only handle is ours. Those that outlive a program which ends by itself
//! are let go.
#![allow(unsafe_code)]

use std::os::windows::process::ExitStatusExt;
use std::process::{self, Child, Command, ExitStatus};
use std::ptr::null;
use std::{io, panic};

use rangemark_trace::runs::RunEnding;
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::JobObjects::{self as jobs, JOBOBJECT_EXTENDED_LIMIT_INFORMATION};
use windows_sys::Win32::System::Threading::GetCurrentProcess;
use windows_sys::core::BOOL;

pub struct RunningProgram {
    child: Child,
    job: HANDLE,
}

/// To ignore the keys instead would be inherited by the program.
extern "system" fn sit_out(event: u32) -> BOOL {
    matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
}

pub fn start(command: &mut Command) -> io::Result<RunningProgram> {
    // SAFETY: the handler is a function that lasts, and does nothing.
    unsafe { SetConsoleCtrlHandler(Some(sit_out), 1) };
    // SAFETY: no pointer is given. If it fails, so do the calls on its null handle, and the program runs all the same.
    let job = unsafe { jobs::CreateJobObjectW(null(), null()) };
    set_limits(job, 0);
    // SAFETY: the function has no preconditions.
    let this_process = unsafe { GetCurrentProcess() };
    // With this process in it, the program is in the job from its first instruction.
    // SAFETY: the call takes no pointer.
    unsafe { jobs::AssignProcessToJobObject(job, this_process) };
    let child = command.spawn()?;
    set_limits(job, jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
    Ok(RunningProgram { child, job })
}

/// A process may always ask to leave the job.
fn set_limits(job: HANDLE, flags: u32) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags | jobs::JOB_OBJECT_LIMIT_BREAKAWAY_OK;
    let (place, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
    // SAFETY: the call reads at most `size` bytes.
    unsafe { jobs::SetInformationJobObject(job, jobs::JobObjectExtendedLimitInformation, place, size) };
}

impl RunningProgram {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().expect("its handle is open")
    }

    pub fn release_signals(self) {
        set_limits(self.job, 0);
        // SAFETY: the handler is the one that was added.
        unsafe { SetConsoleCtrlHandler(Some(sit_out), 0) };
    }
}

/// There is no fork, so only a panic is contained. To give up is to end as the program did.
pub fn run_apart(programs: ExitStatus, work: impl FnOnce(ExitStatus)) -> io::Result<ExitStatus> {
    let panicked = panic::catch_unwind(panic::AssertUnwindSafe(|| work(programs))).is_err();
    Ok(status_of_code(if panicked { 101 } else { 0 }))
}

pub fn status_of_code(code: u8) -> ExitStatus {
    ExitStatus::from_raw(code.into())
}

pub fn ending(status: ExitStatus) -> RunEnding {
    status.code().map_or(RunEnding::Unknown, RunEnding::Exit)
}

pub fn exit_at_once(status: ExitStatus) -> ! {
    process::exit(status.code().unwrap_or(1))
}

/// A code has 32 bits here, and `main` can give only 8.
pub fn end_like(status: ExitStatus) -> u8 {
    status.code().and_then(|code| code.try_into().ok()).unwrap_or_else(|| exit_at_once(status))
}
