//! The collector, the vendors' profilers, and AMD's profiling SDK.

use super::checklist::Checklist;
use crate::launch::libraries::{COLLECTOR, unpack};
use crate::launch::rocm;

pub fn check_collector(checklist: &mut Checklist) {
    let path = match unpack() {
        Ok(folder) => folder.join(COLLECTOR),
        Err(error) => return checklist.problem(format_args!("{error:#}")),
    };
    #[allow(unsafe_code)]
    // SAFETY: it is our own library, in a folder that no other user can change. It is never unloaded.
    let loaded = unsafe { libloading::Library::new(&path) }.map(std::mem::forget);
    match loaded {
        Ok(()) => checklist.note(format_args!("{} loads", path.display())),
        Err(error) => checklist.problem(error),
    }
}

/// Runs the very code that an annotated program starts with.
pub fn check_profilers(checklist: &mut Checklist) {
    rangemark::__private::find_profilers(&mut |finding| {
        let line = format!("{}: {}", finding.backend, finding.text);
        if finding.is_problem { checklist.problem(line) } else { checklist.note(line) }
    });
}

pub fn check_hip(checklist: &mut Checklist) {
    match rocm::find_sdk() {
        Some(path) => checklist.note(format_args!("`record --hip` would use {}", path.display())),
        None => checklist.note(rocm::NO_SDK),
    }
}
