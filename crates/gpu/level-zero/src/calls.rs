//! The callbacks: each traced call becomes an event, and some go on to their hook.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use level_zero_sys::*;
use rangemark_recorder::{self as recorder, KeepErrno, Token};

use crate::append::Appending;
use crate::hook_table::Hook;
use crate::hooks::Carried;
use crate::output::{self, Label};
use crate::params::Params;
use crate::{ledger, memory, tracer};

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
    /// [`read_times_at_exit`] has been called.
    is_watched: Cell<bool>,
    /// How many submissions the driver had accepted before this call, or before an earlier one.
    accepted: Cell<u64>,
    carried: ManuallyDrop<Cell<Option<Carried>>>,
}

/// Dropped when the thread ends. On the main thread that is the last moment when every handle is known to be
/// alive: the layer reports none of the calls that exit handlers make.
struct Farewell;

thread_local! {
    static THREAD: Thread = const {
        Thread {
            is_tracer: Cell::new(false),
            is_watched: Cell::new(false),
            accepted: Cell::new(0),
            carried: ManuallyDrop::new(Cell::new(None)),
        }
    };
    static FAREWELL: Farewell = const { Farewell };
}

impl Drop for Farewell {
    fn drop(&mut self) {
        if recorder::thread_id() == std::process::id() {
            as_tracer(|| {
                tracer::close();
                Some(())
            });
        }
    }
}

#[inline]
pub(crate) fn read_times_at_exit() {
    /// The C library allocates to register a destructor, and aborts if it cannot. So its heap is tried first, with
    /// a block too large for the cache of freed blocks, which its `calloc` does not use.
    #[cold]
    fn register() {
        // SAFETY: any size may be asked for.
        let block = std::hint::black_box(unsafe { libc::malloc(2048) });
        if block.is_null() {
            return memory::set_exhausted();
        }
        // SAFETY: the block is the one just allocated.
        unsafe { libc::free(block) };
        let _ = FAREWELL.try_with(|_| ());
    }
    if !THREAD.with(|thread| thread.is_watched.replace(true)) {
        register();
    }
}

/// Keeps `errno` and any panic from the program, and says if memory ran out.
fn guarded<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let _errno = KeepErrno::new();
    recorder::guard(|| {
        let value = work();
        if memory::is_exhausted() {
            output::warn("out of memory: no more Level Zero work is timed");
        }
        value
    })
}

/// Runs the tracer outside a callback, without its calls being taken for the program's.
pub(crate) fn as_tracer<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    THREADS_AS_TRACER.fetch_add(1, Relaxed);
    let was = THREAD.with(|thread| thread.is_tracer.replace(true));
    let value = guarded(work);
    THREAD.with(|thread| thread.is_tracer.set(was));
    THREADS_AS_TRACER.fetch_sub(1, Relaxed);
    value
}

/// Nearly always zero. A thread needs to see only its own change.
static THREADS_AS_TRACER: AtomicUsize = AtomicUsize::new(0);

#[inline(always)]
fn is_tracer() -> bool {
    #[cold]
    #[inline(never)]
    fn this_thread_is() -> bool {
        THREAD.with(|thread| thread.is_tracer.get())
    }
    THREADS_AS_TRACER.load(Relaxed) != 0 && this_thread_is()
}

impl Table {
    pub fn new(ze: &'static Loader) -> Self {
        let call = |name: &str| Call {
            name: output::name(name.as_bytes()),
            hook: Hook::of(name),
            returns_result: !name.starts_with("zer") && name != "zeDriverGetDefaultContext"
                || name == "zerGetLastErrorDescription",
        };
        let mut calls = Vec::new();
        if memory::reserve(&mut calls, NAMES.lines().count()) {
            calls.extend(NAMES.lines().map(call));
        }
        Self { ze, calls }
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
        NAMES
            .lines()
            .zip(PROLOGUES.as_flattened())
            .take_while(|_| !memory::is_exhausted())
            .filter(register)
            .count()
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

/// What `call_data` holds for a call that the epilogue must leave alone.
const NOT_TRACED: usize = usize::MAX;

#[inline(never)]
unsafe extern "C" fn prologue(
    params: *mut c_void,
    number: usize,
    table: *mut c_void,
    call_data: *mut *mut c_void,
) {
    // SAFETY: the user data is a table that is never freed, and the arguments are those of the call of this number.
    let data = recorder::guard(|| unsafe { Some(begin_call(&*table.cast(), number, params)) });
    // SAFETY: the layer gives each call a word of data.
    unsafe { call_data.cast::<usize>().write(data.unwrap_or(NOT_TRACED)) };
}

/// Gives the call's number above its event's token, so that most calls touch no thread-local.
#[inline(always)]
unsafe fn begin_call(table: &Table, number: usize, params: *mut c_void) -> usize {
    #[inline(never)]
    unsafe fn hooked(ze: &'static Loader, hook: &Hook, name: Label, params: Params) {
        let accepted = ledger::accepted_so_far();
        let carried = guarded(|| {
            read_times_at_exit();
            // SAFETY: passed on from the caller.
            unsafe { hook.before(ze, name, params) }
        });
        THREAD.with(|thread| (thread.accepted.set(accepted), thread.carried.set(carried)));
    }
    let Some(call) = table.calls.get(number).filter(|_| !is_tracer()) else { return NOT_TRACED };
    let token = recorder::begin(call.name).map_or(0, |token| token.0.get() as usize);
    if let Some(hook) = call.hook.as_ref().filter(|hook| hook.acts_before()) {
        // SAFETY: the hook was chosen by the name of this call.
        unsafe { hooked(table.ze, hook, call.name, Params(params.cast())) };
    }
    number << 32 | token
}

unsafe extern "C" fn epilogue(
    params: *mut c_void,
    result: ze_result_t,
    table: *mut c_void,
    call_data: *mut *mut c_void,
) {
    // SAFETY: the user data is a table that is never freed, and the prologue has written the call's data.
    recorder::guard(|| unsafe { end_call(&*table.cast(), call_data.cast::<usize>().read(), params, result) });
}

#[inline(always)]
unsafe fn end_call(table: &Table, call_data: usize, params: *mut c_void, result: ze_result_t) {
    #[inline(never)]
    unsafe fn hooked(
        ze: &'static Loader,
        hook: &Hook,
        params: Params,
        succeeded: bool,
        token: Option<Token>,
    ) {
        let (accepted, carried) = THREAD.with(|thread| (thread.accepted.get(), thread.carried.take()));
        if let (Some(token), Some(Carried::Append(Appending { kernel: Some(kernel), .. }))) =
            (token, &carried)
        {
            output::name_kernel(token, kernel);
        }
        // SAFETY: passed on from the caller.
        guarded(|| unsafe {
            match carried {
                Some(carried) => hook.finish(ze, params, carried, succeeded),
                None if succeeded => hook.after(ze, params, accepted),
                None => None,
            }
        });
    }
    let Some(call) = table.calls.get(call_data >> 32) else { return };
    let token = NonZeroU32::new(call_data as u32).map(Token);
    let (params, succeeded) = (Params(params.cast()), result == ZE_RESULT_SUCCESS);
    // SAFETY: the hook was chosen by the name of this call.
    unsafe {
        if let Some(hook) = call.hook.as_ref().filter(|hook| hook.acts_after(params, succeeded)) {
            hooked(table.ze, hook, params, succeeded, token);
        }
    }
    let Some(token) = token else { return };
    let is_answer = || matches!(result, ZE_RESULT_NOT_READY | ZE_RESULT_QUERY_TRUE | ZE_RESULT_QUERY_FALSE);
    if succeeded || is_answer() || !call.returns_result {
        recorder::end(token);
    } else {
        output::end_failed(token, result);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_has_a_prologue() {
        assert!(NAMES.lines().count() <= PROLOGUES.as_flattened().len());
    }
}
