//! Start-up and the handover of a thread's seat, checked under every interleaving.
#![allow(unsafe_code)]

use loom::cell::UnsafeCell;
use loom::sync::{Arc, atomic};
use loom::thread;

#[path = "../src/live/gate.rs"]
mod gate;
#[path = "../src/live/seats.rs"]
mod seats;

use gate::Gate;
use seats::Seats;

/// Loom fails the test if two threads can be in here at once, or if one may miss the other's write.
fn bump(cell: &UnsafeCell<u32>) -> u32 {
    // SAFETY: loom checks that the access is exclusive.
    cell.with_mut(|count| unsafe {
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
            let shared = Arc::new((Gate(atomic::AtomicU64::new(0)), UnsafeCell::new(0)));
            let mut seen = on_two_threads(&shared, move |(gate, tries), tid| {
                let passed =
                    gate.is_open() || gate.pass_as(1, tid, thread::yield_now, || bump(tries) > failures);
                passed.then(|| read(tries))
            });
            seen.sort();
            assert_eq!(seen, if failures == 1 { [None, Some(2)] } else { [Some(1), Some(1)] });
        });
    }
}

#[test]
fn re_entry_into_start_up_returns_and_a_forked_child_takes_over() {
    loom::model(|| {
        let (gate, never) = (Gate(atomic::AtomicU64::new(0)), || panic!("waited"));
        assert!(!gate.pass_as(1, 1, never, || gate.pass_as(1, 1, never, || true)));
        assert!(gate.pass_as(1, 1, never, || gate.pass_as(2, 2, never, || true)));
    });
}

#[test]
fn a_seat_has_one_owner_and_is_handed_over_with_its_contents() {
    loom::model(|| {
        let seats = Seats { used: atomic::AtomicUsize::new(0), owners: [0; 2].map(atomic::AtomicU32::new) };
        let shared = Arc::new((seats, [0; 2].map(UnsafeCell::new)));
        on_two_threads(&shared, |(seats, contents), tid| {
            let seat = seats.take(tid, false, |_| false).expect("two seats for two threads");
            bump(&contents[seat]);
            seats.leave(seat);
        });
        assert_eq!(shared.1.iter().map(read).sum::<u32>(), 2);
    });
}

#[test]
fn the_seat_of_a_thread_that_never_left_is_taken_back_only_once_it_is_gone() {
    loom::model(|| {
        let seats = Seats { used: atomic::AtomicUsize::new(0), owners: [0; 1].map(atomic::AtomicU32::new) };
        assert_eq!(seats.take(1, true, |_| false), Some(0));
        assert_eq!(seats.take(2, false, |_| false), None);
        assert_eq!(seats.take(2, false, |tid| tid == 1), Some(0));
        assert_eq!(seats.take(3, false, |_| true), None);
    });
}
