//! Starting to record: at a process's first annotation, and anew after a fork.
//!
//! A process creates a file of its own if it can. If it may not, as after `setuid` or `chroot`, it joins one that it
//! inherited. Failing that, it counts its events in its parent's header, or else in the job's tally.
#![allow(unsafe_code)]

use std::ptr::{self, NonNull, null_mut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use super::clock::Clock;
use super::config::{env, is_enabled, settings};
use super::control::{Claim, Control};
use super::descriptor::Descriptor;
use super::file::{File, Refusal};
use super::folder::{self, Folders, Path};
use super::once::Gate;
use super::pool::Pool;
use super::process::{Process, is_paused};
use super::sys::{self, BlockedSignals, Fd};
use super::tally::Tally;
use super::{disk, identity, log, names};
use crate::format::Count;
use crate::format::header::{self, Header};
use crate::settings::Level;
use crate::text::{Lossy, number};

/// Names a file that a launcher has opened for guests: `DESCRIPTOR:DEVICE:INODE`.
pub const GUEST_FILE_VARIABLE: &std::ffi::CStr = c"RANGEMARK_GUEST_FILE";

/// The page that a fork zeroes, which is how a child learns that it must start afresh.
struct Root {
    gate: Gate,
    /// Null behind an open gate means that start-up failed for good.
    process: AtomicPtr<Process>,
    /// Events dropped while there was nowhere to count them.
    unrecorded: AtomicU64,
    /// Null until there is: a counter in some mapped file.
    counter: AtomicPtr<AtomicU64>,
    failures: AtomicU64,
    /// Where the file's path is built and stays. The first annotation may have only a small stack.
    path: AtomicPtr<Path>,
    /// How much of the path each of the [`Folders`] is.
    own_folder: AtomicUsize,
    job_folder: AtomicUsize,
}

static ROOT: AtomicPtr<Root> = AtomicPtr::new(null_mut());
/// Survives a fork, so that the child finds its parent's folder.
static LATEST: AtomicPtr<Process> = AtomicPtr::new(null_mut());

static READS_AT_EXIT: AtomicBool = AtomicBool::new(false);

fn load<T>(link: &AtomicPtr<T>) -> Option<&'static T> {
    // SAFETY: each link here is null, or points to what was complete before its release store and is never unmapped.
    unsafe { link.load(Acquire).as_ref() }
}

pub fn make_root() -> sys::Result<()> {
    ROOT.store(sys::allocate_wiped_on_fork(size_of::<Root>())?.cast().as_ptr(), Release);
    Ok(())
}

/// Does by hand what kernels before 4.14 do not.
///
/// # Safety
/// Only for the single thread of a child just forked.
pub unsafe fn wipe_root() {
    if let Some(root) = NonNull::new(ROOT.load(Acquire)) {
        // SAFETY: no other thread exists, and all zeros is valid.
        unsafe { root.write_bytes(0, 1) };
    }
}

/// Says that this copy can read the trace at exit. When it starts it takes that job from older copies in the process,
/// which could not read its file.
pub fn offer_to_read_at_exit() {
    READS_AT_EXIT.store(true, Relaxed);
}

/// This process, if it has started.
pub fn current() -> Option<&'static Process> {
    load(&load(&ROOT)?.process)
}

/// This process, or else the nearest of those it was forked from that had started.
pub fn latest() -> Option<&'static Process> {
    load(&LATEST)
}

/// Starts the process, unless that is done or has failed for good.
pub fn start() {
    let Some(root) = load(&ROOT).filter(|_| is_enabled()) else { return };
    // Out of descriptors: try again now and then, not for every event.
    if root.failures.load(Relaxed) < 16 || root.unrecorded.load(Relaxed) % 1024 == 0 {
        root.gate.pass(|| root.start());
    }
}

/// At exit, tries again if events are waiting to be counted.
pub fn try_once_more() {
    if let Some(root) = load(&ROOT).filter(|root| root.unrecorded.load(Relaxed) > 0) {
        root.gate.pass(|| root.start());
    }
}

/// Counts an event that was dropped because the process could not start.
pub fn count_unrecorded() {
    if let Some(root) = load(&ROOT) {
        root.unrecorded.fetch_add(1, Relaxed);
        root.pass_on_count();
    }
}

impl Root {
    /// False if it is worth trying again.
    fn start(&self) -> bool {
        let shield = BlockedSignals::new();
        let refusal = match self.create(&shield) {
            Ok(process) => {
                LATEST.store(ptr::from_ref(process).cast_mut(), Release);
                self.process.store(ptr::from_ref(process).cast_mut(), Release);
                self.count_in(process.file.counter(Count::LostWriteFailed));
                return true;
            }
            Err(refusal) => refusal,
        };
        let path = load(&self.path).map_or(&b"a trace"[..], Path::as_bytes);
        let mut should_warn = self.failures.fetch_add(1, Relaxed) == 0;
        if !refusal.is_passing() {
            should_warn &= self.find_counter(self.folders().of_job, &shield);
        }
        if should_warn {
            log::warn(format_args!("cannot record to {}: {refusal}", Lossy(path)));
        }
        !refusal.is_passing()
    }

    fn folders(&self) -> Folders {
        let path = load(&self.path).map_or(&[][..], Path::as_bytes);
        let start = |length: &AtomicUsize| path.get(..length.load(Relaxed)).unwrap_or_default();
        Folders { own: start(&self.own_folder), of_job: start(&self.job_folder) }
    }

    /// Finds somewhere else to count. False if another process that shares the place has warned already.
    fn find_counter(&self, folder: &[u8], shield: &BlockedSignals) -> bool {
        let tally = if folder.is_empty() { None } else { Tally::open(folder, shield) };
        let of_parent = latest().map(|parent| parent.file.counter(Count::LostNoFile));
        if let Some(counter) = of_parent.or(tally.as_ref().and_then(|tally| tally.events)) {
            self.count_in(counter);
        }
        match tally {
            Some(tally) => tally.should_warn,
            None => latest().is_none_or(|parent| parent.file.control.claim(Claim::ChildWarning)),
        }
    }

    fn count_in(&self, counter: &'static AtomicU64) {
        self.counter.store(ptr::from_ref(counter).cast_mut(), Release);
        self.pass_on_count();
    }

    fn pass_on_count(&self) {
        if let Some(counter) = load(&self.counter) {
            counter.fetch_add(self.unrecorded.swap(0, Relaxed), Relaxed);
        }
    }

    /// Leaves in `self.path` the file's, or else the one that failed.
    fn create(&self, shield: &BlockedSignals) -> Result<&'static Process, Refusal> {
        if self.path.load(Relaxed).is_null() {
            self.path.store(sys::allocate(size_of::<Path>())?.cast().as_ptr(), Release);
        }
        let (settings, parent) = (settings(), latest());
        let origin = identity::origin().ok_or(sys::Error { call: "start-up", errno: libc::EBADF })?;
        let clock = parent
            .map_or_else(|| if settings.os_clock { Clock::Os } else { Clock::best() }, |parent| parent.clock);
        let first_anchor = clock.anchor();
        let (pid, boot, host) = (sys::process_id(), identity::boot(), identity::host());
        let forked = parent.is_some() || pid != origin.pid;
        let about = Header {
            is_format_1: false,
            clock: clock as u32,
            process: identity::process(boot),
            boot,
            pid,
            parent_pid: std::os::unix::process::parent_id(),
            rank: identity::rank(),
            flags: if forked { header::FLAG_FORKED } else { 0 }
                | if settings.filter.is_empty() { 0 } else { header::FLAG_FILTERED },
            ring_size: settings.keep_last.unwrap_or(0),
            host: host.as_bytes(),
            program: identity::program(),
        };
        let file = match self.create_file(&about, origin, shield) {
            Ok(file) => file,
            Err(refusal) if refusal.is_passing() || refusal.is_about_disk() => return Err(refusal),
            Err(refusal) => {
                let inherited =
                    parent.map(|parent| parent.file.descriptor.for_child()).or_else(|| self.launchers_file());
                let joined =
                    inherited.map(|file| File::join(file, &about, is_paused(), settings.max_size, shield));
                joined.and_then(Result::ok).ok_or(refusal)?
            }
        };
        if let Some(parent) = parent {
            names::forget_ids();
            if !file.is_guest() {
                parent.file.descriptor.close();
            }
        }
        file.add_anchor(first_anchor);
        let pool = Pool::allocate()?;
        let place = sys::allocate(size_of::<Process>())?.cast::<Process>();
        // SAFETY: fresh, aligned memory of the right size that is never unmapped.
        let process = unsafe {
            place.write(Process::new(file, self.folders(), pool, forked, clock, first_anchor.tick));
            place.as_ref()
        };
        process.next_deadline(clock.now());
        if READS_AT_EXIT.load(Relaxed) {
            process.file.control.claim(Claim::SummaryOfFormat1);
            process.file.control.claim(Claim::PerfettoOfFormat1);
        }
        let is_first = !forked && !process.file.is_guest() && about.rank.unwrap_or(0) == 0;
        if is_first && process.file.control.claim(Claim::Greeting) {
            log::at(Level::Info, format_args!("recording to {}", Lossy(process.folders.own)));
        }
        Ok(process)
    }

    fn create_file(
        &self,
        about: &Header<'_>,
        origin: &identity::Origin,
        shield: &BlockedSignals,
    ) -> Result<File, Refusal> {
        // SAFETY: memory that is never unmapped, for which all zeros is an empty path. Only the thread in
        // the gate comes here, and only while no process holds on to the path.
        let path = unsafe { &mut *self.path.load(Relaxed) };
        let job_folder = match latest().map(|parent| parent.folders).filter(|folders| !folders.own.is_empty())
        {
            Some(of_parent) => {
                path.truncate(0);
                path.push(of_parent.own);
                of_parent.of_job.len()
            }
            None => folder::create(origin, path, shield)?,
        };
        self.own_folder.store(path.as_bytes().len(), Relaxed);
        self.job_folder.store(job_folder, Relaxed);
        if !disk::has_room_in(path.as_c_str()) {
            return Err(Refusal::DiskNearlyFull);
        }
        let control = Control::open(path, about.process, is_paused(), shield)?;
        Ok(File::create(path, about, control, settings().max_size, shield)?)
    }

    /// The file that the launcher left open, if it still is. Its path is not known, and would be of no use.
    fn launchers_file(&self) -> Option<Descriptor> {
        let mut numbers = env(GUEST_FILE_VARIABLE)?.split(|&byte| byte == b':').map(number);
        let fd = Fd(numbers.next()??.try_into().ok()?);
        Some(Descriptor::inherited(fd, load(&self.path)?, (numbers.next()??, numbers.next()??)))
    }
}
