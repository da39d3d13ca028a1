//! Looking at one thread through `/proc`, and copying its stack if it is blocked. This needs no perf event.
//!
//! The file `syscall` of a blocked thread ends with its stack pointer and program counter. The thread may wake during the
//! copy, so the file is read again afterwards. The file `schedstat` changes whenever the thread runs, so a thread that
//! stays blocked costs only one small read.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use crate::cpu;
use crate::unwind::StackCopy;

/// The most of a stack that is copied. Frames beyond it are not known.
pub const STACK_BYTES: usize = 128 << 10;

/// What `schedstat` said.
#[derive(Clone, PartialEq, Eq)]
pub struct RunCount(Vec<u8>);

pub enum Sighting<'a> {
    /// On a core, or ready for one.
    Running,
    /// The time is one at which it was. The copy is empty if it woke too soon.
    Blocked(u64, StackCopy<'a>),
    /// It has ended, and has not been waited for yet.
    Ended,
}

pub struct ThreadProbe {
    tid: u32,
    syscall: File,
    schedstat: Option<File>,
}

fn read_line(file: &File) -> io::Result<Vec<u8>> {
    let mut line = [0; 256];
    let length = file.read_at(&mut line, 0)?;
    Ok(line[..length].trim_ascii().into())
}

impl ThreadProbe {
    pub fn open(pid: u32, tid: u32) -> io::Result<Self> {
        let open = |name: &str| File::open(format!("/proc/{pid}/task/{tid}/{name}"));
        Ok(Self { tid, syscall: open("syscall")?, schedstat: open("schedstat").ok() })
    }

    /// If this is the same twice, the thread has not run in between. `None` on a kernel that does not count.
    pub fn run_count(&self) -> Option<RunCount> {
        read_line(self.schedstat.as_ref()?).ok().filter(|line| line != b"0 0 0").map(RunCount)
    }

    pub fn look<'a>(&self, buffer: &'a mut [u8]) -> io::Result<Sighting<'a>> {
        let line = read_line(&self.syscall)?;
        let ns = rangemark_recorder::boot_ns();
        let text = String::from_utf8_lossy(&line);
        let mut numbers = text.rsplit(' ').map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok());
        let (Some(Some(pc)), Some(Some(sp))) = (numbers.next(), numbers.next()) else {
            return Ok(Sighting::Running);
        };
        if sp == 0 {
            return Ok(Sighting::Ended);
        }
        let copied = self.copy(sp, buffer);
        let length = if read_line(&self.syscall)? == line { copied } else { 0 };
        Ok(Sighting::Blocked(
            ns,
            StackCopy { pc, registers: cpu::of_blocked(pc, sp), bytes: &buffer[..length] },
        ))
    }

    /// Copies from `start` until the buffer is full or the mapped memory ends, and says how much that was.
    fn copy(&self, start: u64, buffer: &mut [u8]) -> usize {
        let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let theirs = libc::iovec { iov_base: start as *mut _, iov_len: buffer.len() };
        // SAFETY: the call writes only to the buffer. The other address is the other process's, and the kernel checks it.
        let copied = unsafe { libc::process_vm_readv(self.tid as libc::pid_t, &ours, 1, &theirs, 1, 0) };
        copied.max(0) as usize
    }
}
