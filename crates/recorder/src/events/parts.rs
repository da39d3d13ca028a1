//! Device work in few bytes, for a runtime that launches a kernel every few microseconds.
//!
//! A program launches the same few kernels over and over, with the same sizes and on the same streams. So all that is
//! said of a launch besides its times goes into a [block of fields](block::FIELDS), once, and records have its id. Such
//! a block is an entry of the name table. Fields that get no entry travel in their record, as names do.

use rangemark_format::record::RanPart;
use rangemark_format::{ArrayEncoder, block};

use super::args::{Arg, Key, RecordArgs};
use super::reservation::{RanRecord, reserve_unnamed};
use super::slow_path::Purpose;
use super::tasks::attach_for_key;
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

/// Records that a part of a launch ran between two ticks. The last part closes the launch.
#[inline]
pub(crate) fn ran(launch: Option<Key>, is_last: bool, start: u64, end: u64, fields: &[Arg<'_>]) {
    let (id, args) = match share(fields) {
        Some(entry) => (entry.number(), RecordArgs::NONE),
        None => (0, RecordArgs::given(fields)),
    };
    let Some(attached) = attach_for_key() else { return };
    let Some(reservation) = reserve_unnamed::<RanRecord>(&attached, Purpose::Finish, args) else { return };
    let key = launch.map_or(0, |key| key.0.get());
    let ticks_ago = reservation.space.now.wrapping_sub(start);
    reservation.write(RanPart { key, is_last, fields: id, ticks_ago, ticks: end.wrapping_sub(start) });
    if is_last && key != 0 {
        attached.process.open_tasks.remove(key);
    }
}
