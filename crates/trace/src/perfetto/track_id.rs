//! Perfetto knows each track by a number, its uuid, and must be told of it before its first event.

use super::proto::{Message, packet, track};
use crate::model::{NameId, ThreadId};

/// The kinds of track. Threads get the smallest uuids, since nearly every packet names one.
#[derive(Clone, Copy)]
pub(super) enum TrackId {
    Thread(ThreadId),
    Process(usize),
    Lane(u64),
    Counter(usize, NameId),
}

impl TrackId {
    #[inline(always)]
    pub fn uuid(self) -> u64 {
        match self {
            Self::Thread(thread) => u64::from(thread.0) << 2 | 1,
            Self::Process(process) => (process as u64) << 2 | 2,
            Self::Lane(lane) => lane << 2 | 3,
            Self::Counter(process, name) => ((process as u64 + 1) << 32 | u64::from(name.0)) << 2,
        }
    }
}

pub(super) fn describe_track(bytes: &mut Vec<u8>, uuid: u64, fill: &dyn Fn(&mut Vec<u8>)) {
    bytes.packet(|packet| {
        packet.message(packet::TRACK_DESCRIPTOR, |track| {
            track.uint(track::UUID, uuid);
            fill(track);
        });
    });
}
