//! Snapshots of every kind of report. `UPDATE_EXPECT=1 cargo test` renews them.

use std::sync::atomic::AtomicU64;

use rangemark_trace::stats::Metric;

use super::build::{Report, ReportOptions};
use super::groups::SplitBy;
use super::summary::summary;
use crate::samples::{PLAIN, SampleJob, assert_snapshot};

fn arranged(job: &SampleJob, options: &ReportOptions, metric: Option<Metric>, top: Option<usize>) -> Report {
    let mut report = Report::read(job.input(), options).unwrap();
    report.arrange(metric, top);
    report
}

#[test]
fn flat_in_every_format() {
    let report = arranged(&SampleJob::new(1), &ReportOptions::default(), Some(Metric::Total), None);
    assert_snapshot("report.txt", |out| report.write_text(PLAIN, out));
    assert_snapshot("report.json", |out| report.write_json(None, out));
    assert_snapshot("report.csv", |out| report.write_csv(out));
}

#[test]
fn summary_after_a_run() {
    let job = SampleJob::new(1);
    let text = summary(&job.trace, None, &AtomicU64::new(0), PLAIN).unwrap();
    assert_snapshot("summary.txt", |out| out.write_all(text.as_bytes()));
}

#[test]
fn tree() {
    let options = ReportOptions { tree: true, ..ReportOptions::default() };
    let job = SampleJob::new(1);
    let whole = arranged(&job, &options, Some(Metric::Total), None);
    assert_snapshot("tree.txt", |out| whole.write_text(PLAIN, out));
    let top =
        arranged(&job, &ReportOptions { by: Some(SplitBy::Rank), ..options }, Some(Metric::Total), Some(1));
    assert_snapshot("tree-top-by-rank.csv", |out| top.write_csv(out));
}

#[test]
fn split_by_thread_with_globs_and_a_selection() {
    let mut job = SampleJob::new(1);
    job.selection.filter = "app".into();
    job.selection.min_duration_ns = 1000;
    let options =
        ReportOptions { by: Some(SplitBy::Thread), globs: vec!["s*".into()], ..ReportOptions::default() };
    let report = arranged(&job, &options, None, Some(2));
    assert_snapshot("by-thread.txt", |out| report.write_text(PLAIN, out));
    assert_snapshot("by-thread.csv", |out| report.write_csv(out));
}
