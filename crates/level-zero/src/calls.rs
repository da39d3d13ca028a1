//! The callbacks: each traced call becomes an event, and some go on to their hook.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use level_zero_sys::*;
use rangemark_recorder::{self as recorder, KeepErrno, Token};

use crate::hooks::{Carried, Hook};
use crate::output::{self, Label};
use crate::params::Params;
use crate::{ledger, tracer};

/// Every function that loader 1.33 can trace. Older loaders have some of them.
pub(crate) const NAMES: &str = include_str!("calls.txt");

struct Call {
    name: Label,
    hook: Option<Hook>,
    returns_result: bool,
}

/// The tracer's user data.
pub(crate) struct Table {
    ze: &'static Loader,
    calls: Vec<Call>,
}

/// The tracing layer lets a thread be in only one traced call at a time. This has no destructor, and so
/// is still there while the thread exits.
struct Thread {
    /// The tracer is making calls outside a callback, where the layer would report them.
    is_tracer: Cell<bool>,
    token: Cell<Option<Token>>,
    accepted: Cell<u64>,
    carried: ManuallyDrop<Cell<Option<Carried>>>,
}

/// Dropped when the thread ends. On the main thread that is the last moment when every handle is known to be
/// alive: the layer reports none of the calls that exit handlers make.
struct Farewell(Cell<Option<&'static Loader>>);

thread_local! {
    static THREAD: Thread = const {
        Thread {
            is_tracer: Cell::new(false),
            token: Cell::new(None),
            accepted: Cell::new(0),
            carried: ManuallyDrop::new(Cell::new(None)),
        }
    };
    static FAREWELL: Farewell = const { Farewell(Cell::new(None)) };
}

impl Drop for Farewell {
    fn drop(&mut self) {
        let Some(ze) = self.0.get().filter(|_| recorder::thread_id() == std::process::id()) else { return };
        as_tracer(|| {
            let mut tracer = tracer::lock(ze)?;
            tracer.ledger.close_all(None);
            tracer.closed = true;
            Some(())
        });
    }
}

pub(crate) fn read_times_at_exit(ze: &'static Loader) {
    let _ = FAREWELL.try_with(|farewell| farewell.0.set(Some(ze)));
}

/// Keeps `errno` and any panic from the program.
fn guarded<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let _errno = KeepErrno::new();
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        output::warn("the Level Zero tracer has failed, and times no more device work");
        None
    })
}

/// Runs the tracer outside a callback, without its calls being taken for the program's.
pub(crate) fn as_tracer<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let was = THREAD.with(|thread| thread.is_tracer.replace(true));
    let value = guarded(work);
    THREAD.with(|thread| thread.is_tracer.set(was));
    value
}

impl Table {
    pub fn new(ze: &'static Loader) -> Self {
        let call = |name: &str| Call {
            name: output::name(name.as_bytes()),
            hook: Hook::of(name),
            returns_result: !name.starts_with("zer") && name != "zeDriverGetDefaultContext"
                || name == "zerGetLastErrorDescription",
        };
        Self { ze, calls: NAMES.lines().map(call).collect() }
    }

    /// Registers with a tracer whose user data is this table. Returns how many calls the loader can trace.
    pub unsafe fn register(&self, tracer: zel_tracer_handle_t) -> usize {
        let register = |&(name, &prologue): &(&str, &zel_tracer_callback_t)| {
            let name = name.trim_start_matches(|c: char| c.is_ascii_lowercase());
            // SAFETY: this prologue is the one for this name, and the epilogue is told which call it follows.
            // A prologue with no epilogue would leave calls open, so the epilogue goes first.
            unsafe {
                self.ze.register_callback(tracer, name, ZEL_REGISTER_EPILOGUE, epilogue) == ZE_RESULT_SUCCESS
                    && self.ze.register_callback(tracer, name, ZEL_REGISTER_PROLOGUE, prologue)
                        == ZE_RESULT_SUCCESS
            }
        };
        NAMES.lines().zip(PROLOGUES.as_flattened()).filter(register).count()
    }
}

/// A callback is told nothing of which call it is for, so each call has a prologue of its own: one jump.
static PROLOGUES: [[zel_tracer_callback_t; 16]; 17] = {
    macro_rules! rows {
        ($($row:literal)*) => { [$(rows!(@ $row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
        (@ $row:literal: $($column:literal)*) => { [$(numbered::<$row, $column>),*] };
    }
    rows!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
};

unsafe extern "C" fn numbered<const ROW: usize, const COLUMN: usize>(
    params: *mut c_void,
    _: ze_result_t,
    table: *mut c_void,
    call_data: *mut *mut c_void,
) {
    // SAFETY: these are the tracing layer's arguments, and `register` gave this function to that call.
    unsafe { prologue(params, ROW * 16 + COLUMN, table, call_data) }
}

#[inline(never)]
unsafe extern "C" fn prologue(
    params: *mut c_void,
    number: usize,
    table: *mut c_void,
    call_data: *mut *mut c_void,
) {
    #[inline(never)]
    unsafe fn hooked(thread: &Thread, ze: &'static Loader, hook: Hook, name: Label, params: Params) {
        read_times_at_exit(ze);
        // SAFETY: passed on from the caller.
        thread.carried.set(guarded(|| unsafe { hook.before(ze, name, params) }));
    }
    // SAFETY: the user data is a table that is never freed.
    let table = unsafe { &*table.cast::<Table>() };
    THREAD.with(|thread| {
        let call = table.calls.get(number).filter(|_| !thread.is_tracer.get());
        // SAFETY: the layer gives each call this word, which it hands to the epilogue.
        unsafe { call_data.write(call.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut().cast()) };
        let Some(call) = call else { return };
        thread.token.set(recorder::begin(call.name));
        if let Some(hook) = &call.hook {
            thread.accepted.set(ledger::accepted_so_far());
            if hook.acts_before() {
                // SAFETY: the hook was chosen by the name of this call.
                unsafe { hooked(thread, table.ze, *hook, call.name, Params(params.cast())) };
            }
        }
    });
}

unsafe extern "C" fn epilogue(
    params: *mut c_void,
    result: ze_result_t,
    table: *mut c_void,
    call_data: *mut *mut c_void,
) {
    #[inline(never)]
    unsafe fn hooked(thread: &Thread, ze: &'static Loader, hook: Hook, params: Params, succeeded: bool) {
        // SAFETY: passed on from the caller.
        guarded(|| unsafe {
            match thread.carried.take() {
                Some(carried) => hook.finish(ze, params, carried, succeeded),
                None if succeeded => hook.after(ze, params, thread.accepted.get()),
                None => None,
            }
        });
    }
    // SAFETY: the prologue left null or a call of the table, which is the user data and is never freed.
    let Some((call, table)) =
        (unsafe { call_data.read().cast::<Call>().as_ref().zip(table.cast::<Table>().as_ref()) })
    else {
        return;
    };
    THREAD.with(|thread| {
        if let Some(hook) = call.hook.as_ref().filter(|hook| hook.acts_after(result == ZE_RESULT_SUCCESS)) {
            // SAFETY: the hook was chosen by the name of this call.
            unsafe { hooked(thread, table.ze, *hook, Params(params.cast()), result == ZE_RESULT_SUCCESS) };
        }
        let Some(token) = thread.token.get() else { return };
        match result {
            ZE_RESULT_SUCCESS | ZE_RESULT_NOT_READY | ZE_RESULT_QUERY_TRUE | ZE_RESULT_QUERY_FALSE => {
                recorder::end(token)
            }
            _ if !call.returns_result => recorder::end(token),
            _ => output::end_failed(token, result),
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_has_a_prologue() {
        assert!(NAMES.lines().count() <= PROLOGUES.as_flattened().len());
    }
}
