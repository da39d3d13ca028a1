//! The word that says where annotations go, and the start-up that sets it at the first of them.

use std::ffi::CStr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::time::Duration;

use rangemark_recorder::{self as recorder, Count, Gate, KeepErrno, Level, Role, Settings, log};

use super::flag::{AtomicFlag, Flag};
use crate::Config;
use crate::vendor::{self, Set};

/// The low bits are the [`Set`] of vendors that are attached and not paused.
#[derive(Clone, Copy)]
pub struct State(u8);

const RECORD: u8 = 1 << 3;
const LEVEL_ZERO: u8 = 1 << 4;
/// It counts as on, and so sends the first annotation out of line, so the off path needs no second test.
const UNSTARTED: u8 = 1 << 7;

static STATE: AtomicFlag = AtomicFlag::new(Flag::on(UNSTARTED as u64));
/// The vendors, paused or not.
static ATTACHED: AtomicU8 = AtomicU8::new(0);
/// Annotations that came while start-up was under way and could not wait for it.
static MISSED: AtomicU32 = AtomicU32::new(0);

/// Once this is off, it stays off.
#[inline(always)]
pub fn flag() -> Flag {
    STATE.load(Relaxed)
}

impl State {
    #[inline(always)]
    pub fn now() -> Self {
        // Pairs with the store that ends `start`.
        Self::of(STATE.load(Acquire))
    }

    #[inline(always)]
    fn of(flag: Flag) -> Self {
        Self(u8::try_from(flag.bits()).unwrap_or(0))
    }

    #[inline(always)]
    pub fn only_records() -> bool {
        cfg!(feature = "record") && STATE.load(Acquire).bits() == u64::from(RECORD)
    }

    #[inline(always)]
    pub fn only_feeds_itt() -> bool {
        cfg!(feature = "itt") && STATE.load(Acquire).bits() == u64::from(vendor::ITT_ALONE)
    }

    #[inline(always)]
    pub fn records(self) -> bool {
        cfg!(feature = "record") && self.0 & RECORD != 0
    }

    #[inline(always)]
    pub fn vendors(self) -> Set {
        self.0 & vendor::ALL
    }

    /// The state for a range, task or mark that is about to begin.
    #[inline(always)]
    pub fn before_event() -> Self {
        let state = Self::now();
        #[cfg(feature = "level-zero")]
        if state.0 & LEVEL_ZERO != 0 {
            rangemark_level_zero::attach_late();
        }
        state
    }

    /// For an annotation that is about to be made.
    #[inline]
    pub fn is_anyone_listening() -> bool {
        let state = Self::started().0;
        if state == UNSTARTED {
            MISSED.fetch_add(1, SeqCst);
            count_missed();
        }
        state & !UNSTARTED != 0
    }

    #[inline]
    fn started() -> Self {
        if Self::now().0 == UNSTARTED {
            start_once(None);
        }
        Self::now()
    }
}

pub fn attached_vendors() -> Set {
    ATTACHED.load(Relaxed)
}

pub fn unpaused_vendors() -> Set {
    State::now().vendors()
}

pub fn enabled() -> bool {
    let state = State::started();
    state.vendors() != 0 || (state.records() && recorder::is_recording())
}

pub fn set_paused(paused: bool) {
    let (records, vendors) = (State::started().records(), ATTACHED.load(Relaxed));
    if records {
        if paused { recorder::pause() } else { recorder::resume() }
    }
    // A range sent to a paused profiler could have its pop close another, so ours is the longer pause.
    if paused {
        STATE.change(vendors.into(), false);
    }
    vendor::set_paused(vendors, paused);
    if !paused {
        STATE.change(vendors.into(), true);
    }
}

/// Starts with `config`, unless it is too late.
pub fn too_late_for(config: &Config) -> bool {
    !start_once(Some(config))
}

/// Whether this very call did the starting.
///
/// Start-up may need the loader's lock, and a thread that holds it, in a library's constructor, may be
/// waiting here. So the wait has a limit, and once that has been reached nobody waits again.
#[cold]
#[inline(never)]
fn start_once(config: Option<&Config>) -> bool {
    const PATIENCE: Duration = Duration::from_secs(5);
    static GATE: Gate = Gate::new();
    static STALLED: AtomicBool = AtomicBool::new(false);
    let _errno = KeepErrno::new();
    let mut started_here = false;
    let patience = if STALLED.load(Relaxed) { Duration::ZERO } else { PATIENCE };
    let passed = GATE.pass_within(patience, || {
        start(config);
        started_here = true;
        true
    });
    if passed.is_none() {
        STALLED.store(true, Relaxed);
    }
    started_here
}

fn start(config: Option<&Config>) {
    static ATTEMPTED: AtomicBool = AtomicBool::new(false);
    // A second attempt is in a child forked in mid-start-up, where a profiler's locks may be held for good.
    let may_attach = !ATTEMPTED.swap(true, Relaxed);
    let modes = recorder::configure(|| settings(config)).modes;
    let mut attached = vendor::Attached::default();
    if may_attach {
        attached = vendor::attach(modes, cfg!(feature = "record"), &mut |finding| {
            let level = if finding.is_problem { Level::Warn } else { Level::Debug };
            log::at(level, format_args!("{}: {}", finding.backend, finding.text));
        });
    }

    let mut state = attached.set;
    if cfg!(feature = "record") && (modes.record || attached.found_collector) {
        recorder::enable(if attached.found_collector { Role::Tool } else { Role::Program });
        state |= if recorder::is_enabled() { RECORD } else { 0 };
        if modes.level_zero && recorder::is_enabled() {
            if cfg!(feature = "level-zero") {
                state |= LEVEL_ZERO;
            } else if !attached.found_collector {
                log::warn(format_args!(
                    "no GPU work: this program was built without the `level-zero` feature"
                ));
            }
        }
        #[cfg(feature = "record")]
        rangemark_trace::at_exit::arm();
    } else if modes.record && !attached.feeds_collector {
        log::warn(format_args!("cannot record: this program was built without the `record` feature"));
    }
    ATTACHED.store(attached.set, Relaxed);
    if modes.paused {
        vendor::set_paused(attached.set, true);
        // Our collector has paused itself, and may be resumed from outside.
        state &= if attached.feeds_collector { !0 } else { !vendor::ALL };
    }
    log::debug(format_args!("{}", if state & RECORD != 0 { "recording" } else { "not recording" }));
    STATE.store(if state | attached.set == 0 { Flag::OFF } else { Flag::on(state.into()) }, SeqCst);
    count_missed();
}

/// Sequentially consistent, so that whichever of `start` and the annotation is later sees the other.
fn count_missed() {
    if State::of(STATE.load(SeqCst)).records() {
        (0..MISSED.swap(0, SeqCst)).for_each(|_| recorder::count(Count::LostReentrant));
    }
}

fn settings(config: Option<&Config>) -> Settings<'_> {
    let Some(config) = config else { return recorder::settings_from_env(Settings::DEFAULT) };
    let from_code = |variable: &CStr| {
        let (_, value) = config.values.iter().rfind(|(name, _)| name.as_bytes() == variable.to_bytes())?;
        Some(value.as_encoded_bytes())
    };
    let from_environment = |variable: &CStr| {
        recorder::env(variable).filter(|value| !config.ignore_environment && !value.trim_ascii().is_empty())
    };
    recorder::settings_from(Settings::DEFAULT, |variable| {
        from_environment(variable).or_else(|| from_code(variable))
    })
}
