//! Taking a snapshot: its folder, which files go into it, and the limits on size.
//!
//! It is made as `snapshots/NUMBER-LABEL-PID.partial`, and loses that ending when it is whole. This recorder's file comes
//! first, then those of the host's running processes, then those of the ones that have exited.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fmt;

use rangemark_format::header::{self, Header};
use rangemark_format::limits::{SNAPSHOT_BYTES, SNAPSHOTS};
use rangemark_format::text::{Lossy, number, prefix};
use rangemark_format::{Count, EXTENSION, GUESTS_EXTENSION, SNAPSHOTS_FOLDER, u64_at};

use super::copy::{append_note, copy};
use super::pace::take_turn;
use crate::bytes::{after_last, before_first};
use crate::file::WriteError;
use crate::folder::PathText;
use crate::process::{NoteText, ProcessState};
use crate::recording::OnceWarning;
use crate::settings::Level;
use crate::start::start_process;
use crate::sys::{
    self, BlockedSignals, Fd, FileKind, KeepErrno, Mapping, OpenFile, OpenMode, OsError, OsErrorKind,
    OsResult,
};
use crate::{disk, identity, log};

/// No further file is begun after this long, since the program is waiting.
const MAX_NS: u64 = 250_000_000;
const PARTIAL: &[u8] = b".partial";

/// Keeps what the flight recorder holds, if there is one and the limits allow. `label` goes into the folder's name, and
/// `reason` into a note.
#[cold]
pub fn take(label: &[u8], reason: fmt::Arguments<'_>) {
    static FAILURE: OnceWarning = OnceWarning::new();
    static NO_ROOM: OnceWarning = OnceWarning::new();
    let _errno = KeepErrno::new();
    let Some(process) = start_process().filter(|process| process.file.ring_size > 0) else { return };
    if !take_turn(process) {
        return process.file.count(Count::SkippedSnapshot);
    }
    match try_take(process, label, reason) {
        Ok(()) => {}
        Err(WriteError::SizeLimit(_)) => {
            process.file.count(Count::SkippedSnapshot);
            NO_ROOM.warn(format_args!(
                "no more snapshots until some are deleted: a trace may have {SNAPSHOTS}, of {} GiB in all",
                SNAPSHOT_BYTES >> 30
            ));
        }
        Err(error) => FAILURE.warn(format_args!("no snapshot: {error}")),
    }
}

/// It is mapped, since the caller may have only a small stack.
struct Texts {
    source: PathText,
    target: PathText,
    note: NoteText,
}

fn try_take(process: &ProcessState, label: &[u8], reason: fmt::Arguments<'_>) -> Result<(), WriteError> {
    // After a `chroot`, the folder's path may lead anywhere.
    if process.file.is_guest() {
        return Err(OsError::new("mkdir", OsErrorKind::PermissionDenied).into());
    }
    let signals = BlockedSignals::new();
    let deadline_ns = sys::boot_ns() + MAX_NS;
    let memory = Mapping::zeroed(size_of::<Texts>())?;
    // SAFETY: the mapping is aligned and outlives the reference, nothing else refers to it, and all zeros is valid.
    let Texts { source, target, note } = unsafe { memory.start().cast().as_mut() };
    let own_file = process.file.fd()?;
    let own_bytes = own_file.status()?.used_bytes;

    target.push(process.folders.own);
    target.print(format_args!("/{SNAPSHOTS_FOLDER}"));
    if let Err(error) = sys::make_folder(target.as_c_str()) {
        // One that is there will do, but not a link to one.
        if !sys::link_status(target.as_c_str()).is_ok_and(|found| found.kind == FileKind::Folder) {
            return Err(error.into());
        }
    }
    let earlier = EarlierSnapshots::in_folder(target)?;
    let room = SNAPSHOT_BYTES.saturating_sub(earlier.bytes);
    if earlier.count >= SNAPSHOTS || (earlier.count > 0 && own_bytes > room) {
        return Err(WriteError::SizeLimit(SNAPSHOT_BYTES));
    }
    let disk_room = disk::usable_bytes(own_file.disk_space());
    if own_bytes > disk_room {
        return Err(WriteError::DiskNearlyFull);
    }
    target.print(format_args!("/{:03}-", earlier.last_number + 1));
    target.push_file_name(prefix(label, 40));
    target.print(format_args!("-{}", process.pid));
    target.push(PARTIAL);
    sys::make_folder(target.as_c_str())?;

    // It tells a reader how long the open ranges have lasted.
    process.file.add_anchor(process.clock.anchor());
    note.print(format_args!("this is a snapshot: {reason}"));
    let own_name = after_last(process.file.descriptor.path.as_bytes(), b'/');
    let room = room.min(disk_room).saturating_sub(own_bytes);
    let mut snapshot = Snapshot { folder: target, own_name, room, deadline_ns, signals: &signals };
    source.push(process.folders.own);
    let result = snapshot.fill(own_file, source, note);
    source.truncate(0);
    source.push(&target.as_bytes()[..target.as_bytes().len() - PARTIAL.len()]);
    if let Err(error) = result.and_then(|()| sys::rename(target.as_c_str(), source.as_c_str())) {
        remove_folder(target);
        return Err(error.into());
    }
    log::at(Level::Info, format_args!("snapshot in {}: {reason}", Lossy(source.as_bytes())));
    Ok(())
}

#[derive(Default)]
struct EarlierSnapshots {
    count: u64,
    last_number: u64,
    bytes: u64,
}

impl EarlierSnapshots {
    /// They are counted each time, so that deleting some makes room.
    fn in_folder(folder: &mut PathText) -> OsResult<Self> {
        let mut earlier = Self::default();
        sys::for_each_entry(folder, &mut |snapshot, name| {
            earlier.count += 1;
            earlier.last_number =
                earlier.last_number.max(number(before_first(name, b'-')).unwrap_or(0) % (1 << 32));
            let _ = sys::for_each_entry(snapshot, &mut |file, _| {
                earlier.bytes += sys::link_status(file.as_c_str())?.used_bytes;
                Ok(())
            });
            Ok(())
        })?;
        Ok(earlier)
    }
}

fn remove_folder(folder: &mut PathText) {
    let _ = sys::for_each_entry(folder, &mut |file, _| {
        sys::remove(file.as_c_str());
        Ok(())
    });
    sys::remove(folder.as_c_str());
}

/// One that is being filled.
struct Snapshot<'a> {
    folder: &'a mut PathText,
    own_name: &'a [u8],
    /// Bytes that other files may take.
    room: u64,
    deadline_ns: u64,
    signals: &'a BlockedSignals,
}

impl Snapshot<'_> {
    fn add(&mut self, file: Fd, name: &[u8]) -> OsResult<()> {
        self.with_path(name, |path, signals| copy(file, path, signals))
    }

    fn with_path(
        &mut self,
        name: &[u8],
        act: impl FnOnce(&CStr, &BlockedSignals) -> OsResult<()>,
    ) -> OsResult<()> {
        let length = self.folder.as_bytes().len();
        self.folder.push(b"/");
        self.folder.push(name);
        let result = act(self.folder.as_c_str(), self.signals);
        self.folder.truncate(length);
        result
    }

    fn fill(&mut self, own_file: Fd, trace_folder: &mut PathText, note: &mut NoteText) -> OsResult<()> {
        self.add(own_file, self.own_name)?;
        if !self.add_others(trace_folder)? {
            note.push(
                b"; some of the job's other processes may be missing from it, for want of time or room",
            );
        }
        self.with_path(self.own_name, |path, signals| append_note(path, note, signals))
    }

    /// False if some were left out.
    fn add_others(&mut self, trace_folder: &mut PathText) -> OsResult<bool> {
        let mut is_whole = true;
        for wants_exited in [false, true] {
            sys::for_each_entry(trace_folder, &mut |path, name| {
                let extension = after_last(name, b'.');
                if name == self.own_name
                    || (extension != EXTENSION.as_bytes() && extension != GUESTS_EXTENSION.as_bytes())
                {
                    return Ok(());
                }
                if sys::boot_ns() > self.deadline_ns {
                    is_whole = false;
                    return Ok(());
                }
                let Ok(file) = OpenFile::open(path.as_c_str(), OpenMode::Read) else { return Ok(()) };
                if has_exited(file.fd) != Some(wants_exited) {
                    return Ok(());
                }
                let Some(room) = self.room.checked_sub(file.fd.status()?.used_bytes) else {
                    is_whole = false;
                    return Ok(());
                };
                self.room = room;
                match self.add(file.fd, name) {
                    // It has exited since it was copied.
                    Err(OsError { kind: OsErrorKind::AlreadyExists, .. }) => Ok(()),
                    result => result,
                }
            })?;
        }
        Ok(is_whole)
    }
}

/// `None` unless the file is one of this host's, with something in it.
fn has_exited(file: Fd) -> Option<bool> {
    let mut start = [0; header::GUESTS + 8];
    let start = file.read_at(&mut start, 0).ok()?;
    let header = Header::decode(start).ok()?;
    let is_ours = match header.flags & header::FLAG_GUESTS_ONLY {
        0 => header.boot == identity::boot_key(),
        _ => u64_at(start, header::GUESTS)? > 0,
    };
    if is_ours { Some(u64_at(start, header::STATE)? & header::STATE_EXITED != 0) } else { None }
}
