//! The tracing layer's callbacks: each call becomes a range, and some go on to their hook.
//!
//! The layer keeps one word for the tracer from a call's prologue to its epilogue. That holds the call's number and its
//! range's token, so a call with no hook takes no lock, and touches no thread-local of this crate.

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::num::NonZeroU32;

use level_zero_sys::*;
use rangemark_recorder::{self as recorder, Arg, KeepErrno, Name, Token, Value, device};

use crate::append::PendingAppend;
use crate::before_call::{self, PendingCall};
use crate::guard::{guarded, is_tracer};
use crate::hook::{CALL_NAMES, Hook};
use crate::params::Params;
use crate::work::traced_name;
use crate::{after_call, exit, ledger, memory};

struct TracedCall {
    name: &'static Name,
    hook: Option<Hook>,
    /// False for the few that return a handle or a number, of which the layer's result says nothing.
    returns_result: bool,
}

/// The tracer's user data. A call's number is its line in [`CALL_NAMES`].
pub(crate) struct CallTable {
    ze: &'static Loader,
    calls: Vec<TracedCall>,
    /// The label of the argument that names the kernel on a launch call, where it stays even if its times are lost.
    kernel_label: &'static Name,
}

/// What a hook keeps from prologue to epilogue. The layer lets a thread be in only one traced call at a time.
struct HookState {
    /// The last submission that the driver had accepted before this call, or before an earlier one.
    accepted_before: Cell<u64>,
    /// It has no destructor, and so is still there while the thread exits.
    pending: ManuallyDrop<Cell<Option<PendingCall>>>,
}

thread_local! {
    static HOOK_STATE: HookState = const {
        HookState { accepted_before: Cell::new(0), pending: ManuallyDrop::new(Cell::new(None)) }
    };
}

/// The layer's word for one call: its number in the upper half, and its range's token or 0 in the lower.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct CallData(usize);

impl CallData {
    /// No call has this number, so the epilogue leaves it alone.
    const NOT_TRACED: Self = Self(usize::MAX);

    fn new(number: usize, token: Option<Token>) -> Self {
        Self(number << 32 | token.map_or(0, |token| token.0.get() as usize))
    }

    fn number(self) -> usize {
        self.0 >> 32
    }

    fn token(self) -> Option<Token> {
        NonZeroU32::new(self.0 as u32).map(Token)
    }
}

impl CallTable {
    pub fn new(ze: &'static Loader) -> Self {
        let mut calls = Vec::new();
        if memory::reserve(&mut calls, PROLOGUES.as_flattened().len()).is_ok() {
            for name in CALL_NAMES.lines() {
                let returns_result = match name {
                    "zerGetLastErrorDescription" => true,
                    "zeDriverGetDefaultContext" => false,
                    _ => !name.starts_with("zer"),
                };
                calls.push(TracedCall {
                    name: traced_name(name.as_bytes()),
                    hook: Hook::of(name),
                    returns_result,
                });
            }
        }
        Self { ze, calls, kernel_label: recorder::label(b"kernel") }
    }

    /// Registers the callbacks, and returns how many calls the loader can trace.
    ///
    /// # Safety
    ///
    /// `tracer` must be a live tracer whose user data is this table, which must never be freed.
    pub unsafe fn register(&self, tracer: zel_tracer_handle_t) -> usize {
        let mut registered = 0;
        for (number, name) in CALL_NAMES.lines().enumerate() {
            if memory::is_exhausted() {
                break;
            }
            let name = name.strip_prefix("zer").unwrap_or(&name["ze".len()..]);
            // A prologue with no epilogue would leave ranges open, so the epilogue goes first.
            // SAFETY: the epilogue learns from the prologue which call it follows, and the user data is this table.
            if unsafe { self.ze.register_callback(tracer, name, ZEL_REGISTER_EPILOGUE, epilogue) }
                != ZE_RESULT_SUCCESS
            {
                continue;
            }
            let prologue = PROLOGUES.as_flattened()[number];
            // SAFETY: this prologue has the number of this name, and so reads the right arguments.
            if unsafe { self.ze.register_callback(tracer, name, ZEL_REGISTER_PROLOGUE, prologue) }
                == ZE_RESULT_SUCCESS
            {
                registered += 1;
            }
        }
        registered
    }

    /// # Safety
    ///
    /// `params` must be those of the call with this number, which this thread is about to make.
    #[inline(always)]
    unsafe fn begin(&self, number: usize, params: Params) -> CallData {
        let Some(call) = self.calls.get(number) else { return CallData::NOT_TRACED };
        if is_tracer() {
            return CallData::NOT_TRACED;
        }
        let token = recorder::begin(call.name);
        if let Some(hook) = &call.hook {
            if before_call::is_needed(hook) {
                // SAFETY: the hook was chosen by the name of this call.
                unsafe { self.run_hook_before(hook, call.name, params) };
            }
        }
        CallData::new(number, token)
    }

    /// # Safety
    ///
    /// `params` must be those of a call that has this hook, and that this thread is about to make.
    #[inline(never)]
    unsafe fn run_hook_before(&self, hook: &Hook, name: &'static Name, params: Params) {
        HOOK_STATE.with(|state| {
            state.accepted_before.set(ledger::last_accepted());
            guarded(&mut || {
                exit::close_tracer_at_exit();
                // SAFETY: the arguments fit the hook, and the driver has not seen them yet.
                state.pending.set(unsafe { before_call::run(self.ze, *hook, name, params) });
            });
        });
    }

    /// # Safety
    ///
    /// `params` must be those for which [`begin`](Self::begin) returned `data`.
    #[inline(always)]
    unsafe fn end(&self, data: CallData, params: Params, result: ze_result_t) {
        let Some(call) = self.calls.get(data.number()) else { return };
        let succeeded = result == ZE_RESULT_SUCCESS;
        if let Some(hook) = &call.hook {
            // SAFETY: the hook was chosen by the name of this call.
            if !unsafe { after_call::try_fast_path(hook, params, succeeded) } {
                // SAFETY: the hook is this call's, and its prologue ran on this thread.
                unsafe { self.run_hook_after(hook, params, succeeded, data.token()) };
            }
        }
        let Some(token) = data.token() else { return };
        if succeeded || is_answer(result) || !call.returns_result {
            recorder::end(token);
        } else {
            end_failed(token, result);
        }
    }

    /// # Safety
    ///
    /// `params` must be those of a call that has this hook, and that this thread has just made.
    #[inline(never)]
    unsafe fn run_hook_after(&self, hook: &Hook, params: Params, succeeded: bool, token: Option<Token>) {
        HOOK_STATE.with(|state| {
            guarded(&mut || match state.pending.take() {
                Some(pending) => {
                    if let (Some(token), PendingCall::Append(PendingAppend { kernel: Some(kernel), .. })) =
                        (token, &pending)
                    {
                        recorder::annotate(token, &[Arg::new(self.kernel_label, Value::Name(kernel))]);
                    }
                    // SAFETY: the thread has made no traced call since this one's prologue left `pending`.
                    unsafe { after_call::finish(self.ze, *hook, params, pending, succeeded) };
                }
                // SAFETY: the arguments fit the hook, and the call succeeded.
                None if succeeded => unsafe {
                    after_call::run(self.ze, *hook, params, state.accepted_before.get())
                },
                None => {}
            });
        });
    }
}

/// Whether a result other than success answers a query, and is no failure.
fn is_answer(result: ze_result_t) -> bool {
    matches!(result, ZE_RESULT_NOT_READY | ZE_RESULT_QUERY_TRUE | ZE_RESULT_QUERY_FALSE)
}

#[cold]
fn end_failed(call: Token, result: ze_result_t) {
    let _errno = KeepErrno::new();
    device::end_failed(call, Value::Name(recorder::formatted_label(format_args!("{result}"))));
}

/// A callback is told nothing of which call it is for, so each call has a prologue of its own: one jump.
static PROLOGUES: [[zel_tracer_callback_t; 16]; 17] = {
    macro_rules! rows {
        ($($row:literal)*) => { [$(rows!(@ $row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
        (@ $row:literal: $($column:literal)*) => { [$(numbered_prologue::<{ $row * 16 + $column }>),*] };
    }
    rows!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)
};

unsafe extern "C" fn numbered_prologue<const NUMBER: usize>(
    params: *mut c_void,
    _: ze_result_t,
    table: *mut c_void,
    call_data: *mut *mut c_void,
) {
    // SAFETY: these are the tracing layer's arguments, and `register` gave this function to the call of this number.
    unsafe { prologue(params, NUMBER, table, call_data) }
}

/// It has the C convention so that the functions above need only replace one argument.
#[inline(never)]
unsafe extern "C" fn prologue(
    params: *mut c_void,
    number: usize,
    table: *mut c_void,
    call_data: *mut *mut c_void,
) {
    // SAFETY: the user data is a table that is never freed.
    let table = unsafe { &*table.cast::<CallTable>() };
    // SAFETY: the layer passes the arguments of the call that has this number.
    let data = recorder::guard(|| Some(unsafe { table.begin(number, Params(params.cast())) }));
    // SAFETY: the layer gives each call a word of data.
    unsafe { call_data.cast::<CallData>().write(data.unwrap_or(CallData::NOT_TRACED)) };
}

unsafe extern "C" fn epilogue(
    params: *mut c_void,
    result: ze_result_t,
    table: *mut c_void,
    call_data: *mut *mut c_void,
) {
    // SAFETY: the user data is a table that is never freed.
    let table = unsafe { &*table.cast::<CallTable>() };
    // SAFETY: the prologue has written this word.
    let data = unsafe { call_data.cast::<CallData>().read() };
    // SAFETY: the layer passes the same arguments as to the prologue.
    recorder::guard(|| unsafe { table.end(data, Params(params.cast()), result) });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_has_a_prologue_and_a_prefix() {
        assert!(CALL_NAMES.lines().count() <= PROLOGUES.as_flattened().len());
        for name in CALL_NAMES.lines() {
            assert!(matches!(name.split(char::is_uppercase).next(), Some("ze" | "zer")), "{name}");
        }
    }
}
