//! Marks and counters.

use rangemark_format::Kind;
use rangemark_format::argument::key;
use rangemark_format::block::KindAndName;
use rangemark_format::record::Action;

use super::args::{Arg, RecordArgs, Value};
use super::reservation::{OtherRecord, Reservation};
use super::slow_path::{Purpose, RecordName, attach_for};
use crate::attach::ThreadGuard;
use crate::names::EventName;
use crate::recording::skips_for_pause;

/// Records a moment.
pub fn mark(name: EventName<'_>, args: &[Arg<'_>]) {
    instant(Kind::Mark, name, RecordArgs::given(args));
}

/// Records a counter's value, which should be a number.
pub fn counter(name: EventName<'_>, value: Value<'_>, args: &[Arg<'_>]) {
    instant(Kind::Counter, name, RecordArgs { own: &[Arg::field(key::VALUE, value)], given: args });
}

#[inline(always)]
fn instant(kind: Kind, name: EventName<'_>, args: RecordArgs<'_>) {
    if !skips_for_pause() && !try_instant(kind, name, args) {
        instant_slowly(kind, name, args);
    }
}

#[inline(always)]
fn try_instant(kind: Kind, name: EventName<'_>, args: RecordArgs<'_>) -> bool {
    let EventName::Interned(name) = name else { return false };
    let Some(thread) = ThreadGuard::enter() else { return false };
    let Some(reservation) = Reservation::fast_start(&thread, name, args) else { return false };
    write_instant(reservation, kind);
    true
}

#[cold]
#[inline(never)]
fn instant_slowly(kind: Kind, name: EventName<'_>, args: RecordArgs<'_>) {
    let Some(attached) = attach_for(name) else { return };
    if let Some(reservation) = Reservation::slow(&attached, Purpose::Start, RecordName::of(name), args) {
        write_instant(reservation, kind);
    }
}

#[inline(always)]
fn write_instant(reservation: Reservation<'_, OtherRecord>, kind: Kind) {
    let what = KindAndName::new(kind, reservation.space.name_id);
    reservation.write(Action::Instant(what));
}
