//! On whose behalf PyTorch's autograd threads launch.
//!
//! `backward()` hands its work to a thread for each device, and waits. No range of the user's is open on those threads,
//! and nothing tells who called. But the caller has just launched the forward pass and the first gradient. So it is taken
//! to be the last other thread to have launched a kernel. Copies do not count, since loaders make them all the time.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rangemark_recorder as recorder;

const THREAD_NAME: &[u8] = b"pt_autograd";

/// The kernel's id of the last thread to have launched a kernel, other than autograd's; or 0.
static LAST_LAUNCHER: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
enum Launcher {
    Unknown,
    Autograd,
    Other { tid: u32 },
}

thread_local! {
    static THIS_THREAD: Cell<Launcher> = const { Cell::new(Launcher::Unknown) };
}

/// Notes a launch by this thread, and gives the id of the thread that it seems to be made for.
pub(crate) fn caller_of_launch(is_kernel: bool) -> Option<u32> {
    if matches!(THIS_THREAD.get(), Launcher::Unknown) {
        let is_autograd = recorder::thread_name().starts_with(THREAD_NAME);
        THIS_THREAD.set(if is_autograd {
            Launcher::Autograd
        } else {
            Launcher::Other { tid: recorder::thread_id() }
        });
    }
    let last = LAST_LAUNCHER.load(Relaxed);
    match THIS_THREAD.get() {
        Launcher::Autograd if last != 0 => return Some(last),
        Launcher::Other { tid } if is_kernel && tid != last => LAST_LAUNCHER.store(tid, Relaxed),
        _ => {}
    }
    None
}
