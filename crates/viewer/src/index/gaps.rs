//! The stretches in which a trace does not tell what happened.

use std::fs::File;

use rangemark_format::control::{self, KEPT_CHANGES, StateChange};
use rangemark_format::u64_at;
use rangemark_trace::Trace;
use rangemark_trace::sys::FileAt;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    Paused,
    /// By the flight recorder.
    Dropped,
    Damaged,
    /// At the size limit, or at a failed write.
    Stopped,
}

#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub from_ns: u64,
    pub to_ns: u64,
    pub reason: GapReason,
}

#[derive(Default)]
pub struct Pauses {
    pub gaps: Vec<Gap>,
    /// Whether there were others, whose times are not known.
    pub has_more: bool,
}

/// Reads the process's control page, which a copy of a trace may lack.
pub fn pauses(trace: &Trace, index: usize) -> Pauses {
    let process = &trace.processes[index];
    let mut page = [0; control::SIZE];
    if process.control_file.is_file() {
        let _ = File::open(&process.control_file)
            .and_then(|file| file.read_exact_at(&mut page, process.control_offset));
    }
    let changes = u64_at(&page, control::CHANGES).unwrap_or(0);
    let mut pauses =
        Pauses { gaps: Vec::new(), has_more: changes > KEPT_CHANGES || (changes == 0 && process.was_paused) };
    let Some(offset_ns) = (changes > 0).then(|| trace.boot_offset_of(index)).flatten() else { return pauses };

    let last_ns = process.shifted_last_ns();
    for number in changes.saturating_sub(KEPT_CHANGES)..changes {
        let Some(change) = u64_at(&page, StateChange::offset(number)).and_then(StateChange::decode) else {
            continue;
        };
        let ns = change.boot_ns.wrapping_add(offset_ns);
        if change.is_paused {
            pauses.gaps.push(Gap { from_ns: ns, to_ns: last_ns.max(ns), reason: GapReason::Paused });
        } else if let Some(pause) = pauses.gaps.last_mut() {
            pause.to_ns = ns;
        }
    }
    pauses
}
