//! Reading a running job part by part.
//!
//! Each part is a [`Trace`] of what has been recorded since the last, and is read like any other. Its ids of names, threads
//! and events are its own. What spans several parts comes to a sink in this way:
//!
//! - A range is in each part, unfinished, until the one in which it ends.
//! - A task or launch is unfinished in the part in which it begins, and a flight recorder's in each. Its later polls and
//!   its end come with nothing but its [key](crate::PartKey), by which the sink must remember it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::error::Error;
use crate::index::{self, FollowedFile, Listing};
use crate::model::Naming;
use crate::parallel::{lock, on_all_cores};
use crate::trace::Trace;

pub struct Follower {
    paths: Vec<PathBuf>,
    recent_ns: u64,
    files: HashMap<PathBuf, Mutex<FollowedFile>>,
}

impl Follower {
    /// The first part has at least the last `recent_ns` of each file, and all that is open.
    pub fn new(paths: Vec<PathBuf>, recent_ns: u64) -> Self {
        Self { paths, recent_ns, files: HashMap::new() }
    }

    /// It has new files too. A process that had ended by the last part is not in this one.
    pub fn next_part(&mut self, naming: &Naming) -> Result<Trace, Error> {
        let mut listing = Listing::of(&Vec::from_iter(self.paths.iter().map(PathBuf::as_path)))?;
        listing.traces.retain(|path| lock(self.files.entry(path.clone()).or_default()).may_have_more(path));
        let find = |path: &Path, file: &_, ring_size, is_live| {
            lock(&self.files[path]).next_part(file, ring_size, is_live, self.recent_ns)
        };
        Ok(Trace::of_index(index::open_listed(listing, naming, on_all_cores, &find)?, on_all_cores))
    }
}

/// The time from which a part has every event. It is 0 unless a flight recorder has dropped some that no part has had.
pub fn whole_since_ns(part: &Trace) -> u64 {
    let mut since_ns = 0;
    for file in part.files.iter().filter(|file| file.has_wrapped) {
        for first in file.streams.iter().map(|stream| &stream.blocks[0]) {
            if first.head.sequence > 1 && first.already_read == 0 {
                since_ns = since_ns.max(part.clocks[file.clock].ns(first.head.first_tick));
            }
        }
    }
    since_ns
}
