//! NVIDIA's NVTX. Each binary that uses it has its own tables of function pointers, and asks the collector to fill them.
//!
//! Beside a message, an event may carry *blobs*: bytes whose meaning the program has described in a *schema*.
//!
//! ```text
//! when it is registered   C schema ── schema ──► PayloadSchema (layout)
//!                                                     │
//! for each event          blob ─────── fields ──► PayloadField, one for each entry ── payload ──► name, arguments
//!                                                     └─ display ──► text, for arrays and structs
//! ```
//!
//! Each module uses only those before it: `number`, `handles`, `layout`, `fields`, `display`, `schema`, `payload`,
//! `attributes`, `calls`, `counters`, `injection`.
#![allow(unsafe_code)]

mod attributes;
mod calls;
mod counters;
mod display;
mod fields;
mod handles;
mod injection;
mod layout;
mod number;
mod payload;
mod schema;
