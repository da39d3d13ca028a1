//! Start-up, which the first annotation or `Config::install` runs, and the calls that change the state after it.
//!
//! One thread starts up while any others wait. Start-up may need the loader's lock, and a thread that holds that lock,
//! in a library's constructor, may be among those waiting. So the wait has a limit, and once a thread has reached it
//! nobody waits again. An annotation that does not wait, or that start-up itself has caused, is dropped; it is counted
//! as lost if the process turns out to record.

use std::ffi::{CStr, OsString};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use rangemark_recorder::{self as recorder, Count, KeepErrno, Level, Modes, OnceFlag, Role, Settings, log};

use super::flag::Flag;
use super::state::{self, EngineState, LEVEL_ZERO, RECORD};
use crate::finding::BackendFinding;
use crate::sys;
use crate::vendor::{self, Attached};

const MAX_WAIT: Duration = Duration::from_secs(5);

/// Annotations that were dropped during start-up, and have not been counted in the trace yet.
static MISSED: AtomicU32 = AtomicU32::new(0);

/// For an annotation that is about to be made. It starts up if need be.
#[inline]
pub fn is_anyone_listening() -> bool {
    let state = started();
    if state.is_unstarted() {
        MISSED.fetch_add(1, SeqCst);
        count_missed();
    }
    state.has_listener()
}

pub fn enabled() -> bool {
    let state = started();
    state.vendors() != 0 || (state.records() && recorder::is_recording())
}

pub fn set_paused(paused: bool) {
    if started().records() {
        if paused { recorder::pause() } else { recorder::resume() }
    }
    // A range sent to a paused profiler could have its pop close another, so ours is the longer pause.
    let vendors = vendor::attached();
    if paused {
        state::set_vendors(vendors, false);
        vendor::set_paused(vendors, true);
    } else {
        vendor::set_paused(vendors, false);
        state::set_vendors(vendors, true);
    }
}

pub fn snapshot(reason: &str) {
    if started().records() {
        recorder::snapshot::take(reason.as_bytes(), format_args!("{reason}"));
    }
}

/// Starts up with these values for the `RANGEMARK` variables; the last of a name counts. False if it is too late.
///
/// It is inline so that a program without a `Config` does not compile it.
#[inline]
pub fn start_with(values: &[(&str, OsString)], ignore_environment: bool) -> bool {
    let look_up = |variable: &CStr| {
        if let Some(value) = recorder::env(variable) {
            if !ignore_environment && !value.trim_ascii().is_empty() {
                return Some(value);
            }
        }
        let (_, value) = values.iter().rfind(|(name, _)| name.as_bytes() == variable.to_bytes())?;
        Some(value.as_encoded_bytes())
    };
    start_once(&|| recorder::settings_from(Settings::DEFAULT, look_up))
}

/// The state, which is still unstarted only if this thread could not wait.
#[inline]
pub(super) fn started() -> EngineState {
    #[cold]
    #[inline(never)]
    fn start_from_environment() {
        start_once(&|| recorder::settings_from_env(Settings::DEFAULT));
    }
    if EngineState::now().is_unstarted() {
        start_from_environment();
    }
    EngineState::now()
}

/// Whether this very call did the starting.
#[cold]
fn start_once<'a>(settings: &dyn Fn() -> Settings<'a>) -> bool {
    static START_UP: OnceFlag = OnceFlag::new();
    static HAS_TIMED_OUT: AtomicBool = AtomicBool::new(false);
    let _errno = KeepErrno::new();
    let mut started_here = false;
    let max_wait = if HAS_TIMED_OUT.load(Relaxed) { Duration::ZERO } else { MAX_WAIT };
    let outcome = START_UP.run_within(max_wait, || {
        start(recorder::configure(settings).modes);
        started_here = true;
        true
    });
    if outcome.is_none() {
        HAS_TIMED_OUT.store(true, Relaxed);
    }
    started_here
}

fn start(modes: Modes) {
    let attached = attach_vendors(modes);
    let mut bits = start_recorder(modes, &attached);
    if modes.paused {
        vendor::set_paused(attached.vendors, true);
    }
    // Our collector has paused itself, and may be resumed from outside, so it is fed all the same.
    if !modes.paused || attached.feeds_collector {
        bits |= attached.vendors;
    }
    log::debug(format_args!("{}", if bits & RECORD != 0 { "recording" } else { "not recording" }));
    state::publish(if bits == 0 && attached.vendors == 0 { Flag::OFF } else { Flag::on(bits.into()) });
    count_missed();
}

fn attach_vendors(modes: Modes) -> Attached {
    static ATTEMPTED: AtomicBool = AtomicBool::new(false);
    fn log_finding(finding: BackendFinding<'_>) {
        let level = if finding.is_problem { Level::Warn } else { Level::Debug };
        log::at(level, format_args!("{}: {}", finding.backend, finding.text));
    }
    // A second attempt is in a child forked in mid-start-up, where a profiler's locks may be held for ever.
    let is_first_attempt = !ATTEMPTED.swap(true, Relaxed);
    let attached = if is_first_attempt {
        vendor::attach(modes, cfg!(feature = "record"), &mut log_finding)
    } else {
        Attached::default()
    };
    vendor::set_attached(attached.vendors);
    attached
}

/// Enables the recorder if it is wanted, and gives its bits of the state.
fn start_recorder(modes: Modes, attached: &Attached) -> u8 {
    if !cfg!(feature = "record") {
        if modes.record && !attached.feeds_collector {
            log::warn(format_args!("cannot record: this program was built without the `record` feature"));
        }
        return 0;
    }
    if !modes.record && !attached.found_collector {
        return 0;
    }
    recorder::enable(if attached.found_collector { Role::Tool } else { Role::Program });
    #[cfg(feature = "record")]
    rangemark_trace::at_exit::arm();
    if !recorder::is_enabled() {
        return 0;
    }
    if !sys::HAS_GPU_TRACERS {
        if modes.cuda || modes.level_zero {
            log::warn(format_args!("no GPU work: it is traced only on Linux"));
        }
        return RECORD;
    }
    // Under `rangemark record --cuda`, the driver will hand the job to the collector.
    if modes.cuda && !(attached.found_collector && recorder::env(c"CUDA_INJECTION64_PATH").is_some()) {
        start_cuda_tracer();
    }
    if modes.level_zero && sys::level_zero::IS_BUILT {
        return RECORD | LEVEL_ZERO;
    }
    if modes.level_zero && !attached.found_collector {
        log::warn(format_args!("no GPU work: this program was built without the `level-zero` feature"));
    }
    RECORD
}

fn start_cuda_tracer() {
    if let Some(attach) = sys::ATTACH_CUDA {
        if recorder::claim(recorder::Claim::CudaTracer) {
            attach();
        }
    } else if !recorder::is_claimed(recorder::Claim::CudaTracer) {
        log::warn(format_args!("CUDA is not traced: this program was built without the `cuda` feature"));
    }
}

/// Start-up calls this after it has published the state, and a dropped annotation after it has added itself to
/// [`MISSED`]. Both are sequentially consistent, so whichever is later sees the other, and nothing goes uncounted.
fn count_missed() {
    if EngineState::in_total_order().records() {
        for _ in 0..MISSED.swap(0, SeqCst) {
            recorder::count(Count::LostReentrant);
        }
    }
}
