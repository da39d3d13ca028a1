//! Sharing between threads, in a process that may fork, take signals and call back into the recorder.
//!
//! The standard library's tools do not serve here. Its locks may be held by a thread that a fork has left behind, or by
//! the very thread that a signal handler has interrupted.
//!
//! Each module uses only those before it: `atomics`, `atomic_ref`, `once_state`, `once`, `slots`.

mod atomic_ref;
mod atomics;
mod once;
mod once_state;
mod slots;

pub use atomic_ref::AtomicRef;
pub(crate) use atomics::{add_within, store_bytes};
pub use once::OnceFlag;
pub(crate) use once::OnceValue;
pub(crate) use slots::SlotOwners;
