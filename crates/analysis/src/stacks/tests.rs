//! Snapshots of the open ranges and tasks. `UPDATE_EXPECT=1 cargo test` renews them.

use rangemark_trace::Ending;

use super::processes::Stacks;
use crate::samples::{PLAIN, SampleJob, assert_snapshot};

#[test]
fn a_rank_that_hung_and_was_killed() {
    let mut job = SampleJob::new(1);
    job.trace.processes[1].ending = Ending::CutShort;
    let stacks = Stacks::read(job.input(), 0).unwrap();
    assert_snapshot("stacks.txt", |out| stacks.write_text(PLAIN, out));
    assert_snapshot("stacks.json", |out| stacks.write_json(out));
}
