//! The collector, and the vendors' profilers.

use super::checklist::Checklist;
use crate::launch::sys::unpack_collector;

pub fn check_collector(checklist: &mut Checklist) {
    let path = match unpack_collector() {
        Ok(Some(path)) => path,
        Ok(None) => return checklist.note("this system has none, so only Rust programs are recorded"),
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
