//! Who this process is: where it came from, and the keys by which readers tell processes and boots apart.
//!
//! Recorders of different versions in one process must compute the same keys, so the way they are made is fixed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;

use crate::sync::OnceValue;
use crate::{clock, launcher, sys};

/// The process that first loaded the recorder. Forked children keep it, and so share its folder.
pub(crate) struct OriginalProcess {
    pub pid: u32,
    /// Seconds since 1970.
    pub start_time: u64,
    pub working_folder: Text<PATH_BYTES>,
}

/// The first call takes the facts, so it is made early, before the program can change its working folder.
pub(crate) fn original_process() -> Option<&'static OriginalProcess> {
    static ORIGINAL: OnceValue<OriginalProcess> =
        OnceValue::new(OriginalProcess { pid: 0, start_time: 0, working_folder: Text::new() });
    ORIGINAL.get_or_fill(|original| {
        let since_boot = sys::start_ns().unwrap_or_else(sys::boot_ns);
        original.pid = sys::process_id();
        original.start_time = (clock::boot_time_ns() + since_boot) / 1_000_000_000;
        original.working_folder.refill(sys::working_folder);
    })
}

pub(crate) fn rank() -> Option<u32> {
    launcher::rank(sys::env)
}

/// Equal for processes whose clocks count from the same moment.
pub fn boot_key() -> u64 {
    // These survive a fork. So a child has its parent's key even after `chroot`, unless its clock is another.
    static KEY: AtomicU64 = AtomicU64::new(0);
    static TIME_NAMESPACE: AtomicU64 = AtomicU64::new(0);
    let namespace = sys::time_namespace();
    let namespace_before = TIME_NAMESPACE.load(Relaxed);
    let has_other_clock = namespace != 0 && namespace_before != 0 && namespace != namespace_before;
    if KEY.load(Relaxed) == 0 || has_other_clock {
        let key = match sys::boot_id(&mut [0; 64]) {
            Ok(id) => Fnv1a::START.bytes(id).number(namespace),
            Err(_) => {
                let rough_boot_time = clock::boot_time_ns() / 4_000_000_000;
                Fnv1a::START.bytes(sys::host_name().as_bytes()).number(rough_boot_time)
            }
        };
        KEY.store(key.0, Relaxed);
        TIME_NAMESPACE.store(namespace, Relaxed);
    }
    KEY.load(Relaxed)
}

/// Equal for every recorder in this process; different after `fork` and `exec`, and for a reused pid.
pub(crate) fn process_key(boot_key: u64) -> u64 {
    // The bytes are a secret, so only 24 bits of their hash leave the process.
    let image = Fnv1a::START.bytes(&sys::exec_random()).0 >> 40;
    let started = sys::start_stamp().unwrap_or(0);
    let key = Fnv1a::START.number(boot_key).number(sys::process_id().into()).number(started);
    key.number(image).number(sys::pid_namespace()).0
}

/// The 64-bit FNV-1a hash.
struct Fnv1a(u64);

impl Fnv1a {
    const START: Self = Self(0xCBF2_9CE4_8422_2325);

    fn bytes(mut self, bytes: &[u8]) -> Self {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
        }
        self
    }

    fn number(self, number: u64) -> Self {
        self.bytes(&number.to_le_bytes())
    }
}
