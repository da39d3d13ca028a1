//! Links, which say on whose behalf a thread works.
//!
//! Taking one writes only a key, and the reader notes what the thread was inside at that moment. Entering one begins a
//! range with a reserved name, and the key as its field. So a link holds nothing that could dangle, and one that the
//! reader has not seen taken, as after a fork, means nothing.

use rangemark_format::block;
use rangemark_format::record::Action;

use super::args::{Arg, Key, RecordArgs};
use super::ranges::{Token, begin_with_new_token};
use super::reservation::{BeginRecord, OtherRecord, Reservation};
use super::slow_path::{Purpose, RecordName};
use super::tasks::fresh_key;
use crate::attach::{AttachedThread, ThreadGuard};
use crate::name_table::ENTERED_LINK;
use crate::recording::skips_for_pause;

/// Takes a link to what this thread is inside. `None` if it is paused or lost.
#[inline(always)]
pub fn link() -> Option<Key> {
    #[inline(always)]
    fn quickly() -> Option<Key> {
        let thread = ThreadGuard::enter()?;
        Some(write_link(Reservation::fast(&thread, Purpose::Start, RecordArgs::NONE)?))
    }
    #[cold]
    #[inline(never)]
    fn slowly() -> Option<Key> {
        let attached = AttachedThread::attach()?;
        Some(write_link(Reservation::slow(&attached, Purpose::Start, RecordName::NONE, RecordArgs::NONE)?))
    }
    if skips_for_pause() {
        return None;
    }
    match quickly() {
        Some(key) => Some(key),
        None => slowly(),
    }
}

#[inline(always)]
fn write_link(reservation: Reservation<'_, OtherRecord>) -> Key {
    let key = fresh_key(&reservation.thread.next_link_key);
    reservation.write(Action::Link { key: key.0.get() });
    key
}

/// Enters a link, until the token's [`end`](crate::end).
#[inline(always)]
pub fn enter_link(link: Key) -> Option<Token> {
    #[inline(always)]
    fn quickly(link: Key) -> Option<Token> {
        let thread = ThreadGuard::enter()?;
        let args = [Arg::cause(Some(link))];
        Some(write_entered(Reservation::fast_start(&thread, &ENTERED_LINK, RecordArgs::given(&args))?))
    }
    #[cold]
    #[inline(never)]
    fn slowly(link: Key) -> Option<Token> {
        let attached = AttachedThread::attach()?;
        let name = RecordName::of((&ENTERED_LINK).into());
        let args = [Arg::cause(Some(link))];
        Some(write_entered(Reservation::slow(&attached, Purpose::Start, name, RecordArgs::given(&args))?))
    }
    if skips_for_pause() {
        return None;
    }
    match quickly(link) {
        Some(token) => Some(token),
        None => slowly(link),
    }
}

#[inline(always)]
fn write_entered(reservation: Reservation<'_, BeginRecord>) -> Token {
    reservation.thread.add_block_flags(block::FLAG_KEYED);
    begin_with_new_token(reservation)
}
