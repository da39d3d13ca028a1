//! Start-up and the handover of a thread's slot, checked under every interleaving.
#![allow(unsafe_code)]

use loom::cell::UnsafeCell;
use loom::sync::{Arc, atomic as atomics};
use loom::thread;

#[path = "../src/sync/once_state.rs"]
mod once_state;
#[path = "../src/sync/slots.rs"]
mod slots;

use once_state::{OnceState, OnceTurn};
use slots::SlotOwners;

/// Runs `init` as a `OnceFlag` does, and says whether it has succeeded by now.
fn run_once(once: &OnceState, pid: u32, tid: u32, wait: fn(), init: impl FnOnce() -> bool) -> bool {
    let mut for_ever = || {
        wait();
        true
    };
    match once.acquire(pid, tid, &mut for_ever) {
        OnceTurn::Acquired => {
            let succeeded = init();
            once.release(succeeded);
            succeeded
        }
        OnceTurn::Done => true,
        OnceTurn::Reentered | OnceTurn::TimedOut => false,
    }
}

/// Loom fails the test if two threads can be in here at once, or if one may miss the other's write.
fn bump(cell: &UnsafeCell<u32>) -> u32 {
    cell.with_mut(|count| {
        // SAFETY: loom checks that the access is exclusive.
        let count = unsafe { &mut *count };
        *count += 1;
        *count
    })
}

fn read(cell: &UnsafeCell<u32>) -> u32 {
    // SAFETY: loom checks that no write can overlap.
    cell.with(|count| unsafe { *count })
}

fn on_two_threads<S: 'static, T: 'static>(
    shared: &Arc<S>,
    run: impl Fn(&S, u32) -> T + Copy + 'static,
) -> [T; 2] {
    let copy = shared.clone();
    let other = thread::spawn(move || run(&copy, 1));
    [run(shared, 2), other.join().unwrap()]
}

#[test]
fn start_up_succeeds_once_and_is_seen_by_all_even_after_a_failure() {
    for failures in [0, 1] {
        loom::model(move || {
            let shared = Arc::new((OnceState(atomics::AtomicU64::new(0)), UnsafeCell::new(0)));
            let mut seen = on_two_threads(&shared, move |(once, tries), tid| {
                let is_done =
                    once.is_done() || run_once(once, 1, tid, thread::yield_now, || bump(tries) > failures);
                if is_done { Some(read(tries)) } else { None }
            });
            seen.sort();
            assert_eq!(seen, if failures == 1 { [None, Some(2)] } else { [Some(1), Some(1)] });
        });
    }
}

#[test]
fn re_entry_into_start_up_returns_and_a_forked_child_takes_over() {
    loom::model(|| {
        let once = OnceState(atomics::AtomicU64::new(0));
        let never = || panic!("waited");
        assert!(!run_once(&once, 1, 1, never, || run_once(&once, 1, 1, never, || true)));
        assert!(run_once(&once, 1, 1, never, || run_once(&once, 2, 2, never, || true)));
    });
}

fn free_slots<const N: usize>() -> SlotOwners<N> {
    SlotOwners { used: atomics::AtomicU32::new(0), owners: [0; N].map(atomics::AtomicU32::new) }
}

#[test]
fn a_slot_has_one_owner_and_is_handed_over_with_its_contents() {
    loom::model(|| {
        let shared = Arc::new((free_slots::<2>(), [0; 2].map(UnsafeCell::new)));
        on_two_threads(&shared, |(slots, contents), tid| {
            let slot = slots.acquire(tid, false, |_| false).expect("two slots for two threads");
            bump(&contents[slot]);
            slots.release(slot);
        });
        assert_eq!(shared.1.iter().map(read).sum::<u32>(), 2);
    });
}

#[test]
fn a_slot_that_was_never_released_is_taken_back_only_once_its_thread_is_gone() {
    loom::model(|| {
        let slots = free_slots::<1>();
        assert_eq!(slots.acquire(1, true, |_| false), Some(0));
        assert_eq!(slots.acquire(2, false, |_| false), None);
        assert_eq!(slots.acquire(2, false, |tid| tid == 1), Some(0));
        assert_eq!(slots.acquire(3, false, |_| true), None);
    });
}
