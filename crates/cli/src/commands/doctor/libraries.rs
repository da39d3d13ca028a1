//! The collector, and the vendors' profilers.

use super::Findings;
use crate::launch::libraries::{COLLECTOR, unpack};

pub fn check_collector(findings: &mut Findings) {
    let path = match unpack() {
        Ok(folder) => folder.join(COLLECTOR),
        Err(error) => return findings.problem(format_args!("{error:#}")),
    };
    #[allow(unsafe_code)]
    // SAFETY: it is our own library, just compared with the copy inside this program. It is never unloaded.
    let loaded = unsafe { libloading::Library::new(&path) }.map(std::mem::forget);
    match loaded {
        Ok(()) => findings.note(format_args!("{} loads", path.display())),
        Err(error) => findings.problem(error),
    }
}

/// Runs the very code that an annotated program starts with.
pub fn check_profilers(findings: &mut Findings) {
    rangemark::__private::find_profilers(&mut |finding| {
        let line = format!("{}: {}", finding.backend, finding.text);
        if finding.is_problem { findings.problem(line) } else { findings.note(line) }
    });
}
