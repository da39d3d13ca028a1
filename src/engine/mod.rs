//! Sends each annotation to the recorder and to the vendors' profilers. `inert` has the same items, and does nothing.
//!
//! Each module uses only those before it: `flag`, `state`, `startup`, `method_name`, `names`, `name_cache`, `events`,
//! `foreign`.

#![allow(missing_docs, reason = "public only for the macros")]

mod events;
mod flag;
#[cfg(feature = "__bindings")]
mod foreign;
mod method_name;
mod name_cache;
mod names;
mod startup;
mod state;

pub use events::{
    ActiveTask, argument, begin, begin_at, begin_text, caused_here, counter, end, enter_link, link, mark,
};
#[cfg(feature = "tracing")]
pub use events::{annotate, foreign_argument};
pub use flag::Flag;
#[cfg(feature = "tracing")]
pub use name_cache::foreign_name;
pub use name_cache::{
    CallsiteCache, StaticName, callsite_name, computed_name, has_listener, owned_name, text_name,
};
pub use names::{AnyName, NameRef, OwnedName};
#[cfg(feature = "tracing")]
pub use rangemark_recorder::OwnWork;
pub use rangemark_recorder::{Arg as Argument, EventName, Key as LinkKey, count_allocation};
pub use startup::{enabled, set_paused, snapshot, start_with};
pub use state::flag;
#[cfg(feature = "__bindings")]
pub use {
    events::{begin_with_any, counter_value},
    foreign::{PlainTask, begin_named, count_misuse, end_foreign},
    name_cache::domain_of,
    startup::is_anyone_listening,
};

pub use crate::vendor::find_profilers;
