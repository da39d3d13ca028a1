//! Who this process is.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::config::env;
use super::once::Once;
use super::{clock, sys};
use crate::limits::PATH_BYTES;
use crate::text::{Text, number};

/// The process that first loaded the recorder. Forked children keep it, and so share its folder.
pub struct Origin {
    pub pid: u32,
    /// Seconds since 1970.
    pub start_time: u64,
    pub working_folder: Text<PATH_BYTES>,
}

static ORIGIN: Once<Origin> = Once::new(Origin { pid: 0, start_time: 0, working_folder: Text::new() });

pub fn origin() -> Option<&'static Origin> {
    ORIGIN.get_or_fill(|origin| {
        origin.pid = sys::process_id();
        let per_second = sys::auxiliary(libc::AT_CLKTCK).max(1) as u64;
        let since_boot =
            start_jiffies().map_or_else(clock::boot_ns, |jiffies| jiffies * (1_000_000_000 / per_second));
        origin.start_time = (clock::boot_moment_ns() + since_boot) / 1_000_000_000;
        origin.working_folder.refill(|room| sys::working_folder(room).map_or(0, <[u8]>::len));
    })
}

/// When the process started, counted from boot.
fn start_jiffies() -> Option<u64> {
    let mut bytes = [0; 512];
    let status = sys::read_small(c"/proc/self/stat", &mut bytes).ok()?;
    // The second field is the program's name in brackets, and may hold anything. This is the 22nd.
    number(status.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(20)?)
}

/// FNV-1a. Recorders of different versions must agree on it.
fn digest(parts: &[&[u8]]) -> u64 {
    let bytes = parts.iter().copied().flatten();
    bytes.fold(0xCBF2_9CE4_8422_2325, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3))
}

fn namespace(path: &CStr) -> [u8; 8] {
    sys::status(path, true).map_or(0, |status| status.st_ino).to_le_bytes()
}

/// The host's name.
pub fn host() -> Text<128> {
    // SAFETY: utsname is plain bytes; the call fills it, and its fields end with a NUL.
    unsafe {
        let mut system: libc::utsname = std::mem::zeroed();
        libc::uname(&mut system);
        let mut host = Text::new();
        host.push(CStr::from_ptr(system.nodename.as_ptr()).to_bytes());
        host
    }
}

/// The file name of the program.
pub fn program() -> &'static [u8] {
    let path = sys::auxiliary(libc::AT_EXECFN) as *const c_char;
    // SAFETY: the kernel put this string, with its NUL, on the first stack.
    let path = if path.is_null() { c"program" } else { unsafe { CStr::from_ptr(path) } };
    path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

pub fn rank() -> Option<u32> {
    crate::launcher::rank(env)
}

/// Equal for processes whose clocks count from the same moment.
pub fn boot() -> u64 {
    // These survive a fork. A child has its parent's key, even if it cannot read /proc, unless its clock is another.
    static KEY: AtomicU64 = AtomicU64::new(0);
    static TIME_NAMESPACE: AtomicU64 = AtomicU64::new(0);
    let time = namespace(c"/proc/self/ns/time");
    let (now, before) = (u64::from_le_bytes(time), TIME_NAMESPACE.load(Relaxed));
    if KEY.load(Relaxed) == 0 || (now != 0 && before != 0 && now != before) {
        let mut bytes = [0; 64];
        let key = match sys::read_small(c"/proc/sys/kernel/random/boot_id", &mut bytes) {
            Ok(id) => digest(&[id, &time]),
            Err(_) => digest(&[host().as_bytes(), &(clock::boot_moment_ns() / 4_000_000_000).to_le_bytes()]),
        };
        KEY.store(key, Relaxed);
        TIME_NAMESPACE.store(now, Relaxed);
    }
    KEY.load(Relaxed)
}

/// Equal for every recorder in this process; different after `fork` and `exec`, and for a reused pid.
pub fn process(boot: u64) -> u64 {
    let random = sys::auxiliary(libc::AT_RANDOM) as *const [u8; 16];
    // SAFETY: the kernel put 16 bytes there at exec.
    let random = unsafe { random.as_ref() }.copied().unwrap_or_default();
    // The C library seeds its stack guard from these, so only 24 bits of a digest leave the process.
    let image = digest(&[&random]) >> 40;
    let numbers = [boot, sys::process_id().into(), start_jiffies().unwrap_or(0), image].map(u64::to_le_bytes);
    digest(&[numbers.as_flattened(), &namespace(c"/proc/self/ns/pid")])
}
