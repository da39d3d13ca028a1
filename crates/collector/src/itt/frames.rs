//! Frames. A frame has no name but its domain's, and its id may be null.

use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::{self as recorder, Arg, EventName, Key, Kind, NameMap, guard};

use super::clock::time;
use super::domains::{IttDomain, domain_name};
use super::ids::IttId;
use crate::open_ids::{self, IdSpace};

/// By domain, the key of its newest frame, or 0.
static NEWEST: NameMap<AtomicU64> = NameMap::new();

/// A second begin with the same id is ignored; with no id, it ends the frame before.
pub extern "C" fn frame_begin_v3(domain: Option<&IttDomain>, id: Option<&IttId>) {
    guard(|| {
        let key = frame_key(domain, id);
        if open_ids::is_open(key) {
            if id.is_some() {
                return;
            }
            open_ids::end_if_open(key, &[]);
        }
        if let Some(newest) = NEWEST.get(domain_name(domain)) {
            newest.store(key.0.get(), Relaxed);
        }
        open_ids::begin(key, Kind::Frame, frame_name(domain), &[]);
    })
}

/// With no id, it ends the domain's newest frame. ITT ignores an end with no begin, so that is no misuse.
pub extern "C" fn frame_end_v3(domain: Option<&IttDomain>, id: Option<&IttId>) {
    guard(|| {
        let key = match newest_frame(domain) {
            Some(newest) if id.is_none() => newest,
            _ => frame_key(domain, id),
        };
        open_ids::end_if_open(key, &[]);
    })
}

pub extern "C" fn frame_submit_v3(domain: Option<&IttDomain>, _id: Option<&IttId>, begin: u64, end: u64) {
    guard(|| {
        let times = [Arg::start(time(None, begin)), Arg::end(time(None, end))];
        if let Some(key) = recorder::open(Kind::Frame, frame_name(domain), None, &times) {
            recorder::close(key, &[]);
        }
    })
}

fn frame_key(domain: Option<&IttDomain>, id: Option<&IttId>) -> Key {
    id.unwrap_or(&IttId::NONE).key(IdSpace::IttFrame, domain)
}

fn frame_name(domain: Option<&IttDomain>) -> EventName<'static> {
    let domain = domain_name(domain);
    recorder::name(domain, domain.text()).into()
}

fn newest_frame(domain: Option<&IttDomain>) -> Option<Key> {
    NonZeroU64::new(NEWEST.get(domain_name(domain))?.load(Relaxed)).map(Key)
}
