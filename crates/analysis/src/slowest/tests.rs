//! Snapshots of the slowest calls. `UPDATE_EXPECT=1 cargo test` renews them.

use super::search::Slowest;
use crate::samples::{PLAIN, SampleJob, assert_snapshot};

fn slowest(pattern: &str, count: usize) -> anyhow::Result<Slowest> {
    let job = SampleJob::new(1);
    let mut slowest = Slowest::find(job.input(), pattern, count)?;
    slowest.add_children(job.input())?;
    Ok(slowest)
}

#[test]
fn ranges_and_tasks_with_their_children() {
    assert_snapshot("slowest.txt", |out| {
        for (pattern, count) in [("step", 2), ("request", 3), ("gem?", 1)] {
            slowest(pattern, count).unwrap().write_text(PLAIN, out)?;
        }
        Ok(())
    });
    assert_snapshot("slowest.json", |out| slowest("step", 1).unwrap().write_json(out));
}

#[test]
fn a_name_that_no_call_has_is_an_error() {
    for name in ["absent", "=saved", "index"] {
        assert!(slowest(name, 1).is_err(), "{name}");
    }
}
