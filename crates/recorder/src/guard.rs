//! Keeping panics out of C code, where they would abort the program.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::{recording, sys};

/// Runs the body of an `extern "C"` function. After a panic it gives the default, and says so once.
#[inline(always)]
pub fn guard<T: Default>(body: impl FnOnce() -> T) -> T {
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(value) => value,
        Err(payload) => {
            report_panic(payload);
            T::default()
        }
    }
}

/// It takes the payload so that this is dropped here, where that costs the caller no registers.
#[cold]
#[inline(never)]
fn report_panic(_payload: Box<dyn Any + Send>) {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    const TEXT: &str =
        "a call into rangemark failed with an internal error, and may be missing from the trace";
    if !IS_REPORTED.swap(true, Relaxed) {
        let _errno = sys::KeepErrno::new();
        let _ = catch_unwind(|| recording::warn(format_args!("{TEXT}")));
    }
}

#[cfg(test)]
mod tests {
    use super::guard;

    #[test]
    fn a_c_function_that_panics_returns() {
        extern "C" fn element(index: usize) -> u8 {
            guard(|| [7, 8][index])
        }
        assert_eq!([1, 2, 0].map(|index| element(index)), [8, 0, 7]);
    }
}
