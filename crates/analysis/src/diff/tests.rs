//! Snapshots of comparisons, and saved reports as their sides. `UPDATE_EXPECT=1 cargo test` renews the snapshots.

use anyhow::Result;
use rangemark_trace::stats::Metric;
use serde_json::json;

use super::comparison::{Comparison, DiffOptions};
use super::run::MeasuredRun;
use crate::report::{Report, ReportOptions};
use crate::samples::{PLAIN, SampleJob, assert_snapshot};
use crate::scope::Scope;

fn options(metric: Metric) -> DiffOptions {
    DiffOptions {
        metric,
        floor: 0.0,
        limit_percent: Some(10.0),
        top: None,
        singled_out: Vec::new(),
        max_pairs: None,
        scope: Scope::default(),
    }
}

fn measured(slowdown: u64, metric: Metric) -> MeasuredRun {
    MeasuredRun::of_trace("trace".as_ref(), SampleJob::new(slowdown).input(), &[], metric).unwrap()
}

fn saved(bytes: &[u8], metric: Metric) -> Result<MeasuredRun> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes)?;
    MeasuredRun::of_saved_report(file.path(), "", metric)
}

fn text(old: MeasuredRun, new: MeasuredRun, metric: Metric) -> String {
    let mut bytes = Vec::new();
    Comparison::new(vec![old], vec![new], options(metric)).write_text(PLAIN, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn a_slower_solver_fails_the_limit() {
    let side = |slowdowns: [u64; 3]| slowdowns.map(|slowdown| measured(slowdown, Metric::Total)).into();
    let comparison = Comparison::new(
        side([1, 2, 1]),
        side([5, 4, 5]),
        DiffOptions { top: Some(3), ..options(Metric::Total) },
    );
    assert_eq!(comparison.failure().unwrap(), "total of `solve` and 1 other rose by more than 10%");
    assert_snapshot("diff.txt", |out| comparison.write_text(PLAIN, out));
    assert_snapshot("diff.json", |out| comparison.write_json(out));
}

#[test]
fn a_saved_report_stands_for_its_trace_on_every_metric_and_in_every_encoding() {
    let mut utf8 = Vec::new();
    Report::read(SampleJob::new(1).input(), &ReportOptions::default())
        .unwrap()
        .write_json(None, &mut utf8)
        .unwrap();
    for metric in Metric::choices() {
        if metric.prerequisite().is_some() {
            let error = saved(&utf8, metric).err().unwrap().to_string();
            assert!(error.contains(&format!("has no `{}`", metric.word())), "{error}");
            continue;
        }
        let expected = text(measured(1, metric), measured(2, metric), metric);
        assert_eq!(text(saved(&utf8, metric).unwrap(), measured(2, metric), metric), expected, "{metric:?}");
    }
    let plain = String::from_utf8(utf8).unwrap();
    for report in [format!("\u{feff}{plain}"), plain] {
        let little_endian = report.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big_endian = report.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [little_endian, big_endian, report.into_bytes()] {
            assert_eq!(
                saved(&bytes, Metric::Total).unwrap().rows.len(),
                measured(1, Metric::Total).rows.len()
            );
        }
    }
}

#[test]
fn a_spoilt_report_is_refused_with_the_cause() {
    for (bytes, cause) in [
        (&b"{\"rows\": ["[..], "invalid JSON: EOF"),
        (b"{\"lost\": 0}", "missing field `rows`"),
        (b"{\"rows\": [{}, {}], \"lost\": 0}", "row 1: it has no \"total_ns\""),
        (b"{\"rows\": [], \"lost\": 0}", "is empty"),
        (b"\x89PNG", "not UTF-8 or UTF-16"),
    ] {
        let error = format!("{:#}", saved(bytes, Metric::Total).err().unwrap());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn namesakes_are_paired_by_module_and_order_when_their_lines_move() {
    let report = |first_line: u32, calls: u32| {
        let row = |module: &str, line: u32, calls: u32| json!({ "name": "new", "domain": "app", "kind": "range", "calls": calls, "module": module, "line": line });
        let rows = [row("a", first_line, 1), row("a", first_line + 9, calls), row("b", first_line, 3)];
        saved(json!({ "rows": rows, "lost": 0 }).to_string().as_bytes(), Metric::Calls).unwrap()
    };
    expect_test::expect![[r#"
        name  module  old calls  new calls  change        %
        new   a #2            2          5      +3  +150.0%  over the limit
        new   a               1          1       0    +0.0%
        new   b               3          3       0    +0.0%
    "#]]
    .assert_eq(&text(report(1, 2), report(10, 5), Metric::Calls));
}
