//! How often snapshots are taken.
//!
//! The processes of one host that record into one folder share a page with the time of the last. The next must wait a
//! second. While each comes within twice the wait of the one before, the wait doubles, so that one bad minute does not use up
//! the room for all.

use std::sync::atomic::Ordering::Relaxed;

use crate::file::SharedPage;
use crate::folder::PathText;
use crate::identity;
use crate::process::ProcessState;
use crate::sys::{self, BlockedSignals};

const LEAST_WAIT_NS: u64 = 1_000_000_000;
const MAX_DOUBLINGS: u64 = 6;
/// The page's first word is a time, with the number of doublings in these bits.
const DOUBLINGS_MASK: u64 = 7;

/// Whether this call may take a snapshot. If so, no other may for a while.
pub(super) fn take_turn(process: &ProcessState) -> bool {
    let Some(Some(page)) = process.snapshot_page.get_or_fill(|page| *page = open_page(process)) else {
        return false;
    };
    let last = page.long(0).load(Relaxed);
    match next_turn(last, sys::boot_ns()) {
        Some(turn) => page.long(0).compare_exchange(last, turn, Relaxed, Relaxed).is_ok(),
        None => false,
    }
}

fn next_turn(last: u64, now_ns: u64) -> Option<u64> {
    let doublings = last & DOUBLINGS_MASK;
    let wait_ns = LEAST_WAIT_NS << doublings;
    let passed_ns = if last == 0 { u64::MAX } else { now_ns.saturating_sub(last) };
    if passed_ns < wait_ns {
        return None;
    }
    let doublings = if passed_ns < 2 * wait_ns { MAX_DOUBLINGS.min(doublings + 1) } else { 0 };
    Some(now_ns & !DOUBLINGS_MASK | doublings)
}

/// A process that cannot have the shared page keeps its own pace.
#[inline(never)]
fn open_page(process: &ProcessState) -> Option<SharedPage> {
    let mut path = PathText::new();
    path.push(process.folders.own);
    path.print(format_args!("/.{:016x}.pace", identity::boot_key()));
    let shared = if process.file.is_guest() {
        None
    } else {
        SharedPage::open(path.as_c_str(), &BlockedSignals::new()).ok()
    };
    shared.or_else(|| SharedPage::unshared().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_gets_ever_fewer_and_a_lull_restores_the_pace() {
        let storm = (1000..5000).map(|tenth| tenth * LEAST_WAIT_NS / 10 + 100);
        let after_lull = [7000, 7005, 7011].map(|tenth| tenth * LEAST_WAIT_NS / 10);
        let (mut last, mut seconds) = (0, Vec::new());
        for now_ns in storm.chain(after_lull) {
            if let Some(turn) = next_turn(last, now_ns) {
                last = turn;
                seconds.push(now_ns / LEAST_WAIT_NS);
            }
        }
        assert_eq!(seconds, [100, 101, 103, 107, 115, 131, 163, 227, 291, 355, 419, 483, 700, 701]);
    }
}
