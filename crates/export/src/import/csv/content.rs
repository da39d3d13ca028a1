//! Telling from its header what a CSV file holds.

use crate::import::skipped::Relation::{Companion, Foreign, Redundant};
use crate::import::skipped::SkippedFile;

const COUNTERS: SkippedFile = Companion.that("has hardware counters, which are not imported");
const OLDER_TOOL: SkippedFile =
    Foreign.that("is a table of rocprof v1 or v2, or of rocprof-compute; profile with rocprofv3");
const NSIGHT: SkippedFile = Foreign.that("is a table of NVIDIA Nsight, not of rocprofv3");
const STATISTICS: SkippedFile = Redundant.that("has statistics, not events");
const OTHER_EVENTS: SkippedFile =
    Companion.that("is a table that is not imported: it has no markers, calls, kernels or copies");

/// In the order of reading: agents and calls say whom device work belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CsvContent {
    Agents,
    Calls,
    Kernels,
    Copies,
    Other(SkippedFile),
}

impl CsvContent {
    /// The titles must be [`normalize`]d. `None` if they are not those of any table that is known.
    pub fn of(titles: &[String]) -> Option<Self> {
        let has = |wanted: &str| titles.iter().any(|title| title == wanted);
        let has_any = |wanted: &[&str]| wanted.iter().any(|title| has(title));
        let is_timed = has_any(&["starttimestamp", "endtimestamp", "correlationid"]);
        let is_older_kernels = has("kernelname") && has_any(&["gpuid", "beginns"]);
        let is_older_calls = has_any(&["roctxid", "stoptimestamp"])
            || (is_timed && has("domain") && has("function") && !has_any(&["processid", "threadid"]));
        // The first that fits.
        let rules = [
            (has("countername"), Self::Other(COUNTERS)),
            (is_older_kernels || is_older_calls, Self::Other(OLDER_TOOL)),
            (is_timed && has("function"), Self::Calls),
            (is_timed && has("kernelname"), Self::Kernels),
            (is_timed && has("direction"), Self::Copies),
            (has("logicalnodeid") && has("agenttype"), Self::Agents),
            (has("calls") && has_any(&["totaldurationns", "durationnsec"]), Self::Other(STATISTICS)),
            (is_timed && has_any(&["operation", "instruction"]), Self::Other(OTHER_EVENTS)),
            // These three lack the column of names, and reading them says so.
            (is_timed && has("domain") && has("processid"), Self::Calls),
            (is_timed && has("dispatchid"), Self::Kernels),
            (is_timed && has("sourceagentid"), Self::Copies),
            (is_timed && has("kind"), Self::Other(OTHER_EVENTS)),
            (has("corrid") && has("startns"), Self::Other(NSIGHT)),
            (has("totaltimens") && has("medns"), Self::Other(NSIGHT)),
        ];
        rules.into_iter().find(|&(fits, _)| fits).map(|(_, content)| content)
    }
}

/// A column's title in small letters, without spaces or underscores.
pub fn normalize(title: &[u8]) -> String {
    let mut normalized = String::new();
    for byte in title {
        if byte.is_ascii_alphanumeric() {
            normalized.push(byte.to_ascii_lowercase().into());
        }
    }
    normalized
}
