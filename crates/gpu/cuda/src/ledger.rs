//! The launches that are waiting for their activity records, by CUPTI's correlation id.
//!
//! A launch comes in as its call begins, and leaves in one of these ways, so the ledger stays as small as the queues:
//!
//! | what happens | the launch in the trace |
//! | --- | --- |
//! | its last record comes | is closed by that |
//! | the same, but some record had no times or could not be written | stays open, so a reader counts it as lost, and can name it |
//! | it could not be written itself | was counted as lost, in place of its first record. Any others have no parent |
//! | its call fails | is withdrawn |
//! | no more records can come | is withdrawn, and those that were due are counted as lost |
//!
//! CUPTI makes room for a launch's records during the call. So none can come any more once it has returned every buffer
//! that it had borrowed by the end of the call.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use rangemark_recorder::device::{self, Part};
use rangemark_recorder::{self as recorder, Count, Key, OnceWarning};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// A device's queues hold a few thousand launches. This many mean that someone else is getting the records.
const MAX_LAUNCHES: usize = 1 << 18;

/// How many records a launch makes.
#[derive(Clone, Copy)]
pub(crate) enum Expected {
    Exactly(u32),
    /// A copy has one, unless it is empty. A batch of copies has several, one after the other.
    UsuallyOne,
    Unknown,
}

struct WaitingLaunch {
    /// `None` if it is lost.
    key: Option<Key>,
    /// What is still to come.
    expected: Expected,
    has_lost_part: bool,
    /// The tick at which its call returned, or `u64::MAX`.
    returned: u64,
}

static LAUNCHES: Mutex<FxHashMap<u32, WaitingLaunch>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

pub(crate) fn add(correlation: u32, key: Option<Key>, expected: Expected) {
    static IS_FULL: OnceWarning = OnceWarning::new();
    let Ok(mut launches) = LAUNCHES.lock() else { return };
    if launches.len() >= MAX_LAUNCHES || launches.try_reserve(1).is_err() {
        IS_FULL.warn(format_args!(
            "{} CUDA launches are waiting for their times, and there is no room for more: those count as lost",
            launches.len()
        ));
        if let Some(key) = key {
            device::lose(key);
        }
        return;
    }
    match launches.entry(correlation) {
        Entry::Vacant(place) => {
            place.insert(WaitingLaunch { key, expected, has_lost_part: false, returned: u64::MAX });
        }
        // The driver's calls within one call to the runtime may share an id. All their work goes to the first.
        Entry::Occupied(mut first) => {
            first.get_mut().expected = Expected::Unknown;
            first.get_mut().returned = u64::MAX;
            cancel(key);
        }
    }
}

pub(crate) fn note_return(correlation: u32, has_failed: bool) {
    let Ok(mut launches) = LAUNCHES.lock() else { return };
    let Some(launch) = launches.get_mut(&correlation) else { return };
    if has_failed {
        cancel(launch.key);
        launches.remove(&correlation);
    } else {
        launch.returned = device::now();
    }
}

fn cancel(key: Option<Key>) {
    if let Some(key) = key {
        recorder::cancel(key);
    }
}

/// Records what ran. `has_more` says that the next record is of the same launch.
pub(crate) fn complete(correlation: u32, part: &Part, has_more: bool) {
    let has_times = part.start != 0 && part.end != 0;
    let Ok(mut launches) = LAUNCHES.lock() else { return };
    let mut key = None;
    let mut closes = false;
    let mut is_counted = false;
    if let Some(launch) = launches.get_mut(&correlation) {
        key = launch.key;
        is_counted = key.is_none() && !launch.has_lost_part;
        launch.has_lost_part |= is_counted || !has_times;
        launch.expected = match launch.expected {
            Expected::Exactly(count) => Expected::Exactly(count.saturating_sub(1)),
            Expected::UsuallyOne => Expected::Exactly(0),
            Expected::Unknown => Expected::Unknown,
        };
        if matches!(launch.expected, Expected::Exactly(0)) && !has_more {
            closes = !launch.has_lost_part;
            launches.remove(&correlation);
        }
    }
    // Writing may take a system call, which no launch should wait for.
    drop(launches);
    if is_counted {
        return;
    }
    if !has_times {
        if key.is_none() && part.name.is_wanted() {
            recorder::count(Count::LostDeviceTime);
        }
    } else if !device::ran(key, part, closes) {
        let Ok(mut launches) = LAUNCHES.lock() else { return };
        if let Some(launch) = launches.get_mut(&correlation) {
            launch.has_lost_part = true;
        }
    }
}

/// Gives up on the launches whose calls returned before this tick. With `has_dropped`, CUPTI has had to drop records,
/// so a copy that has none was probably not empty.
pub(crate) fn settle(before: u64, has_dropped: bool) {
    let Ok(mut launches) = LAUNCHES.lock() else { return };
    launches.retain(|_, launch| {
        if launch.returned >= before {
            return true;
        }
        if let (Some(key), false) = (launch.key, launch.has_lost_part) {
            recorder::cancel(key);
            let lost = match launch.expected {
                Expected::Exactly(count) => count,
                Expected::UsuallyOne | Expected::Unknown => has_dropped.into(),
            };
            for _ in 0..lost {
                recorder::count(Count::LostDeviceTime);
            }
        }
        false
    });
}

pub(crate) fn is_empty() -> bool {
    LAUNCHES.lock().map_or(true, |launches| launches.is_empty())
}
