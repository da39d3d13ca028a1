//! The table of names, which turns text into the small id that a record holds.
//!
//! ```text
//!  scope, text ──hash──► ROOTS[low 13 bits] ──► Name ──next bit──► Name ──next bit──► ...
//!                                                ├ number  its place in the table, for good
//!                                                ├ id      the same once it is in this process's file, else 0
//!                                                └ body    its block, ready to be written
//! ```
//!
//! A name is looked up by its content and its scope, never by its address, because formatted names reuse one address.
//! The scope of an event's name is its domain or its site. Domains, the keys of arguments, devices and queues are
//! entries too, each sort in a scope of its own.
//!
//! The table keeps these things true:
//!
//! - **Nobody waits.** It is a hash trie that is only ever added to. A lookup only loads, and an insertion is one
//!   compare-and-swap of a finished entry. So a signal handler or a forked child always finds it whole.
//! - **Entries never move and are never freed.** Callers keep them as `&'static Name`, and equal names are the same
//!   entry.
//! - **A name is in the file before any record that uses it.** Its id is 0, which sends a record to the slow path,
//!   until its block has been written. A forked child has a new file, so it sets every id back to 0.
//! - **The filter is asked once,** when the entry is made. A name that it leaves out never gets an id.
//! - **It is bounded,** in entries and in bytes. A name made at run time gets an entry only if it is
//!   [worth one](admission), and otherwise travels in its record.
//!
//! Each module uses only those before it: `key`, `entry`, `trie`, `store`, `map`, `admission`.

mod admission;
mod entry;
mod key;
mod map;
mod store;
mod trie;

pub(crate) use admission::{admits, admits_fields};
pub(crate) use entry::ENTERED_LINK;
pub use entry::{NAME_OF_TASK, Name};
pub(crate) use entry::{NO_MEMORY, UNWANTED};
pub(crate) use key::LookupKey;
pub use key::hash;
pub use map::NameMap;
pub(crate) use store::NameSpec;
pub use store::Site;
pub(crate) use trie::{find, find_at_root, forget_ids};
