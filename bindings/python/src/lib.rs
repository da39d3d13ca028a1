//! Internal to rangemark: `rangemark._native`, the part of the Python package that must be fast.
//!
//! It has what a `with` block costs, and plain functions for the rest. The package's classes, its decorator and its
//! handling of unusual values are Python, in `rangemark/`.
//!
//! It uses the stable ABI of CPython 3.10, through the bare C interface, since PyO3's wrappers would cost about as much
//! as a range. **All of its code is called by the interpreter, and runs with the GIL held.** Each `unsafe` call of
//! that interface relies on this, and its note says only what else it needs.
//!
//! Each module uses only those before it: `object`, `class`, `hooks`, `arguments`, `task`, `block`, `annotation`,
//! `module`.

#![cfg(feature = "module")]
#![cfg(all(
    any(target_os = "linux", target_os = "macos", windows),
    target_pointer_width = "64",
    target_endian = "little"
))]

mod annotation;
mod arguments;
mod block;
mod class;
mod hooks;
mod module;
mod object;
mod task;
