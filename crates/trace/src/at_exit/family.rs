//! Which files of a folder belong to this run: those of this process, and of the processes forked from it.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rangemark_format::header::{self, Header, LiveFields};

use crate::index::sorted_entries;
use crate::maps::NumberMap;
use crate::sort::sort_by;

/// The process that wrote a file.
struct FileOwner<'a> {
    path: &'a Path,
    process_key: u64,
    boot_key: u64,
    pid: u32,
    forked_from: Option<u32>,
    began_ns: u64,
}

impl<'a> FileOwner<'a> {
    /// `None` if the file is gone, is another user's, or is not a trace.
    fn of(path: &'a Path) -> io::Result<Option<Self>> {
        use io::ErrorKind::{NotFound, PermissionDenied, UnexpectedEof};
        let mut page = [0; header::SIZE];
        match fs::File::open(path).and_then(|mut file| file.read_exact(&mut page)) {
            Ok(()) => {}
            Err(error) if matches!(error.kind(), NotFound | PermissionDenied | UnexpectedEof) => {
                return Ok(None);
            }
            Err(error) => return Err(error),
        }
        let Ok(header) = Header::decode(&page) else { return Ok(None) };
        let Some(anchor) = LiveFields(&page).anchor(0) else { return Ok(None) };
        Ok(Some(Self {
            path,
            process_key: header.process,
            boot_key: header.boot,
            pid: header.pid,
            forked_from: if header.flags & header::FLAG_FORKED != 0 { Some(header.parent_pid) } else { None },
            began_ns: anchor.boot_ns,
        }))
    }
}

/// The files of the process that wrote `own`, and of those forked from it, directly or not, since `since_ns`.
pub(super) fn files(own: &Path, since_ns: u64) -> io::Result<Vec<PathBuf>> {
    let myself = FileOwner::of(own)?.ok_or(io::ErrorKind::InvalidData)?;
    let entries = sorted_entries(own.parent().unwrap_or(own))?;
    let mut owners = Vec::new();
    for path in &entries {
        if path.extension() != own.extension() {
            continue;
        }
        match path.symlink_metadata() {
            Ok(file) if file.is_file() => {}
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => continue,
        }
        if let Some(owner) = FileOwner::of(path)? {
            owners.push(owner);
        }
    }
    // Parents come first.
    sort_by(&mut owners, |a, b| a.began_ns.cmp(&b.began_ns));

    let mut pids = NumberMap::default();
    pids.insert([myself.pid.into(), 0], 0);
    let mut files = Vec::new();
    for owner in &owners {
        // A fork's clock is ours, and its pid may be that of an earlier run's.
        let is_new = owner.boot_key == myself.boot_key && owner.began_ns >= since_ns;
        let is_fork =
            is_new && owner.forked_from.is_some_and(|parent| pids.contains_key(&[parent.into(), 0]));
        if is_fork {
            pids.insert([owner.pid.into(), 0], 0);
        }
        if is_fork || owner.process_key == myself.process_key {
            files.push(owner.path.to_path_buf());
        }
    }
    Ok(files)
}
