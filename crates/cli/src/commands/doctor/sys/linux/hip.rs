//! AMD's profiling SDK.

use crate::commands::doctor::checklist::Checklist;
use crate::launch::sys::rocm;

pub fn check(checklist: &mut Checklist) {
    match rocm::find_sdk() {
        Some(path) => checklist.note(format_args!("`record --hip` would use {}", path.display())),
        None => checklist.note(rocm::NO_SDK),
    }
}
