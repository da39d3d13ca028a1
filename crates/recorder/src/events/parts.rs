//! Device work in few bytes, for a runtime that launches a kernel every few microseconds.
//!
//! A program launches the same few kernels over and over, with the same sizes and on the same streams. So all that is
//! said of a launch besides its times goes into a [block of fields](block::FIELDS), once, and records have its id. Such
//! a block is an entry of the name table. Fields that get no entry travel in their record, as names do.

use std::ops::Range;

use rangemark_format::record::RanPart;
use rangemark_format::{ArrayEncoder, block};

use super::args::{Arg, Key, RecordArgs};
use super::reservation::{RanRecord, Reservation, reserve_unnamed};
use super::slow_path::{Purpose, RecordName};
use super::tasks::attach_for_key;
use crate::attach::AttachedThread;
use crate::name_table::{self, LookupKey, Name, NameSpec};
use crate::start::start_process;

/// More than a launch and all other fields of device work take.
const MAX_FIELD_BYTES: usize = 256;

/// The entry for these fields of device work, which is then in the file with all the names that it uses.
#[inline]
pub(crate) fn share(fields: &[Arg<'_>]) -> Option<&'static Name> {
    let process = start_process()?;
    RecordArgs::given(fields).prepare(process);
    let mut encoded = ArrayEncoder::<MAX_FIELD_BYTES>::new();
    for field in fields {
        if !field.write_to(&mut encoded) {
            return None;
        }
    }
    let body = encoded.as_bytes();
    let spec = NameSpec::definition(block::FIELDS);
    let key = LookupKey::new(spec.scope, body);
    let entry = match name_table::find(key, body) {
        Ok(entry) => entry,
        Err(_) if name_table::admits_fields(key.hash(body), body) => spec.add(body)?,
        Err(_) => return None,
    };
    process.define(entry).ok()?;
    Some(entry)
}

/// Records that a part of a launch ran during these ticks. The last part closes the launch. False if it was left out.
///
/// The fields must have the name among them.
#[inline]
pub(crate) fn ran(
    launch: Option<Key>,
    is_last: bool,
    name: &'static Name,
    ticks: Range<u64>,
    fields: &[Arg<'_>],
) -> bool {
    let shared = share(fields);
    // With no launch that a reader could count, this is a new event, and counts itself if it is lost.
    let (attached, purpose) = match launch {
        Some(_) => (attach_for_key(), Purpose::Finish),
        None => (AttachedThread::attach_or_count_loss(), Purpose::Start),
    };
    let Some(attached) = attached else { return false };
    let reservation = match shared {
        Some(_) => reserve_unnamed::<RanRecord>(&attached, purpose, RecordArgs::NONE),
        None => Reservation::slow(&attached, purpose, RecordName::of(name.into()), RecordArgs::given(fields)),
    };
    let Some(reservation) = reservation else { return false };
    let key = launch.map_or(0, |key| key.0.get());
    let ticks_ago = reservation.space.now.wrapping_sub(ticks.start);
    let fields = shared.map_or(0, Name::number);
    reservation.write(RanPart {
        key,
        is_last,
        fields,
        ticks_ago,
        ticks: ticks.end.wrapping_sub(ticks.start),
    });
    if is_last && key != 0 {
        attached.process.open_tasks.remove(key);
    }
    true
}
