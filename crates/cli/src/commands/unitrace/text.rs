//! unitrace's logs and tables.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Mutex;

use rangemark_trace::chunks::{Chunks, Input};
use rangemark_trace::stats::Durations;
use rangemark_trace::text::printable;
use rangemark_trace::{Event, Findings, Kind, Sink, Source, Trace};

use super::Reports;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Host,
    Device,
    Ccl,
}

#[derive(Default)]
struct Row {
    durations: Durations,
    /// From submission to start.
    waiting_ns: u64,
}

type Rows = BTreeMap<(Section, String), Row>;

struct Writer<'a> {
    trace: &'a Trace,
    reports: &'a Reports,
    log: Chunks<'a>,
    rows: Rows,
}

/// Writes the logs and tables of one process. Also says whether it had anything for them.
pub fn write(
    input: Input<'_>,
    reports: &Reports,
    out: &mut (dyn Write + Send),
) -> io::Result<(Findings, bool)> {
    let (trace, mut rows, shared) = (input.trace, Rows::new(), Mutex::new(&mut *out));
    let deliver =
        |lines: Vec<u8>| shared.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).write_all(&lines);
    let new = || Writer { trace, reports, log: Chunks::new(&deliver), rows: Rows::new() };
    let findings = input.read(new, |writer| {
        for (key, row) in writer.rows {
            let sum = rows.entry(key).or_default();
            sum.durations.merge(&row.durations);
            sum.waiting_ns = sum.waiting_ns.saturating_add(row.waiting_ns);
        }
        writer.log.finish()
    })?;
    let lived_ns = trace.end_ns().saturating_sub(trace.start_ns());
    let of = |section| {
        let mut found: Vec<_> =
            rows.iter().filter(|row| row.0.0 == section).map(|(key, row)| (key.1.as_str(), row)).collect();
        found.sort_by_key(|(_, row)| Reverse(row.durations.total()));
        found
    };
    let (host, device) = (of(Section::Host), of(Section::Device));
    if reports.host_timing {
        heading(out, "API Timing", lived_ns, ("API", "L0"), &host)?;
        timing(out, "Function", &host)?;
    }
    if reports.device_timing {
        heading(out, "Device Timing", lived_ns, ("Device", "L0"), &device)?;
        timing(out, "Kernel", &device)?;
    }
    if reports.kernel_submission {
        heading(out, "Kernel Submission", lived_ns, ("Device", "L0"), &device)?;
        submissions(out, &device)?;
    }
    if reports.ccl_summary_report {
        heading(out, "CCL", lived_ns, ("API", "oneCCL"), &of(Section::Ccl))?;
        timing(out, "Function", &of(Section::Ccl))?;
    }
    Ok((findings, !rows.is_empty()))
}

fn total(rows: &[(&str, &Row)], figure: fn(&Row) -> u64) -> u64 {
    rows.iter().fold(0, |sum, (_, row)| sum.saturating_add(figure(row)))
}

fn busy(row: &Row) -> u64 {
    row.durations.total()
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.6}", 100.0 * part as f64 / whole.max(1) as f64)
}

fn heading(
    out: &mut dyn Write,
    title: &str,
    lived_ns: u64,
    (time, backend): (&str, &str),
    rows: &[(&str, &Row)],
) -> io::Result<()> {
    writeln!(out, "\n=== {title} Summary ===\n\n{:>45}: {lived_ns:>20}", "Total Execution Time (ns)")?;
    writeln!(
        out,
        "{:>45}: {:>20}",
        format!("Total {time} Time for {backend} backend (ns)"),
        total(rows, busy)
    )?;
    writeln!(out, "\n== {backend} Backend ==\n")
}

fn timing(out: &mut dyn Write, first: &str, rows: &[(&str, &Row)]) -> io::Result<()> {
    let sum = total(rows, busy);
    let titles = [first, "Calls", "Time (ns)", "Time (%)", "Average (ns)", "Min (ns)", "Max (ns)"];
    table(out, titles, rows, |row| {
        let set = &row.durations;
        let [calls, time, mean, min, max] =
            [set.count(), set.total(), set.total() / set.count().max(1), set.min(), set.max()]
                .map(|figure| figure.to_string());
        vec![calls, time, share(set.total(), sum), mean, min, max]
    })
}

/// A trace has one time for the append and the submission, so all the wait counts as `Submit`.
fn submissions(out: &mut dyn Write, rows: &[(&str, &Row)]) -> io::Result<()> {
    let stages: [fn(&Row) -> u64; 3] = [|_| 0, |row| row.waiting_ns, busy];
    let stages = stages.map(|stage| (stage, total(rows, stage)));
    let titles = [
        "Kernel",
        "Calls",
        "Append (ns)",
        "Append (%)",
        "Submit (ns)",
        "Submit (%)",
        "Execute (ns)",
        "Execute (%)",
    ];
    table(out, titles, rows, |row| {
        let figures =
            stages.iter().flat_map(|&(stage, sum)| [stage(row).to_string(), share(stage(row), sum)]);
        [row.durations.count().to_string()].into_iter().chain(figures).collect()
    })
}

/// Cells are aligned to the right, with commas between. Kernels' names, which have commas, are in quotes.
fn table<const N: usize>(
    out: &mut dyn Write,
    titles: [&str; N],
    rows: &[(&str, &Row)],
    cells: impl Fn(&Row) -> Vec<String>,
) -> io::Result<()> {
    let quoted = |name: &str| match titles[0] == "Kernel" || name.contains([',', '"']) {
        true => format!("\"{}\"", name.replace('"', "\"\"")),
        false => name.into(),
    };
    let body = rows.iter().map(|(name, row)| [vec![quoted(name)], cells(row)].concat());
    let lines: Vec<_> = [titles.map(String::from).to_vec()].into_iter().chain(body).collect();
    let width = lines.iter().map(|line| line[0].chars().count()).max().unwrap_or(0).min(200);
    lines.iter().try_for_each(|line| {
        let figures: String = line[1..].iter().map(|cell| format!(", {cell:>16}")).collect();
        writeln!(out, "{:>width$}{figures}", line[0])
    })
}

impl Writer<'_> {
    /// With `-v`, a kernel's name has its shape, and a copy's its size.
    fn name(&self, event: &Event<'_>) -> String {
        let name = printable(&self.trace.name(event.name).text);
        let arg = |key: &str| Some(printable(&self.trace.arg(event, key)?.to_string()));
        let triple = |key| {
            Some(
                ["x", "y", "z"]
                    .iter()
                    .map(|axis| arg(&format!("{key}_{axis}")))
                    .collect::<Option<Vec<_>>>()?
                    .join("; "),
            )
        };
        let shape = || Some(format!("{{{}}} {{{}}}", triple("group_count")?, triple("group_size")?));
        let detail =
            (self.reports.verbose && event.kind.is_device()).then(|| shape().or_else(|| arg("bytes")));
        detail.flatten().map_or(name.clone(), |detail| format!("{name}[{detail}]"))
    }

    fn log_call(&mut self, event: &Event<'_>, arrows: &str, ns: u64, rest: &str) {
        let (thread, name) = (self.trace.thread(event.thread), self.name(event));
        let pid = self.reports.pid.then(|| format!("<PID:{}> ", self.trace.processes[thread.process].pid));
        let tid = self.reports.tid.then(|| format!("<TID:{}> ", thread.tid));
        let ids: String = pid.into_iter().chain(tid).collect();
        let _ = writeln!(self.log.bytes, "{arrows} [{ns}] {ids}{name}{rest}");
    }

    fn log_work(&mut self, event: &Event<'_>, submitted: u64) {
        let (tid, name) = (self.trace.thread(event.thread).tid, self.name(event));
        let device =
            event.details.device.map(|device| printable(&self.trace.name(device).text)).unwrap_or_default();
        let times = format!(
            "{submitted} (append) {submitted} (submit) {} (start) {} (end)",
            event.start_ns, event.end_ns
        );
        let _ = writeln!(self.log.bytes, "Thread {tid} Device {device} : {name} [ns] {times}");
    }
}

impl Sink for Writer<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, call: &Event<'_>) {
        if self.reports.call_logging && call.kind == Kind::Api {
            self.log_call(call, ">>>>", call.start_ns, ":");
        }
    }

    fn event(&mut self, event: &Event<'_>) {
        let name = self.trace.name(event.name);
        let section = match event.kind {
            _ if event.unfinished => return,
            Kind::Api => Section::Host,
            Kind::Kernel | Kind::Copy => Section::Device,
            Kind::Range | Kind::Task if name.source == Source::Itt && name.domain.starts_with("oneCCL") => {
                Section::Ccl
            }
            _ => return,
        };
        let submitted = event.details.submitted_ns.unwrap_or(event.start_ns);
        if section == Section::Host && self.reports.call_logging {
            let result = self
                .trace
                .arg(event, "result")
                .map(|result| format!(" -> {}", printable(&result.to_string())));
            let rest = format!(" [{} ns]{}", event.duration_ns(), result.unwrap_or_default());
            self.log_call(event, "<<<<", event.end_ns, &rest);
        } else if section == Section::Device && self.reports.device_timeline {
            self.log_work(event, submitted);
        }
        self.log.pass_on();
        let row = self.rows.entry((section, self.name(event))).or_default();
        row.durations.add(event.duration_ns());
        row.waiting_ns = row.waiting_ns.saturating_add(event.start_ns.saturating_sub(submitted));
    }

    fn is_done(&self) -> bool {
        self.log.has_failed()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use rangemark_trace::writer::{Field, Header, Step, Writer};
    use rangemark_trace::{Selection, Value};

    use super::*;

    /// Within a oneCCL task: two launches of a kernel, a copy, and a call that fails.
    fn write_sample(path: &std::path::Path) -> io::Result<()> {
        let mut file = Writer::create(path, &Header { pid: 40, ..Header::default() }, None)?;
        let thread = file.thread(41, "main");
        let collective = file.name(Source::Itt, "oneCCL::API", b"allreduce")?;
        file.step(thread, 1000, Step::Begin(collective), &[])?;
        let shape = [
            ("group_size_x", 16),
            ("group_size_y", 8),
            ("group_size_z", 1),
            ("group_count_x", 4),
            ("group_count_y", 3),
            ("group_count_z", 2),
        ];
        for (ns, call, kind, name, args) in [
            (2000, "zeCommandListAppendLaunchKernel", Kind::Kernel, "gemm<1, 2>", &shape[..]),
            (4000, "zeCommandListAppendLaunchKernel", Kind::Kernel, "gemm<1, 2>", &shape[..]),
            (6000, "zeCommandListAppendMemoryCopy", Kind::Copy, "copy(M2D)", &[("bytes", 256)]),
        ] {
            let call = file.name(Source::LevelZero, "level-zero", call.as_bytes())?;
            let name = file.name(Source::LevelZero, "level-zero", name.as_bytes())?;
            let mut fields = vec![Field::Start(ns + 300), Field::End(ns + 300 + ns / 10)];
            fields.push(Field::Device(file.label("Intel GPU 0")?));
            for &(key, number) in args {
                fields.push(Field::Arg(file.label(key)?, Value::Int(number)));
            }
            file.step(thread, ns, Step::Begin(call), &[])?;
            file.step(thread, ns + 50, Step::Open(kind, name, ns), &fields)?;
            file.step(thread, ns + 100, Step::End(0), &[])?;
            file.step(thread, ns + 1000, Step::Close(ns), &[])?;
        }
        let call = file.name(Source::LevelZero, "level-zero", b"zeEventQueryStatus")?;
        let result = Field::Arg(file.label("result")?, Value::Text("ZE_RESULT_NOT_READY".into()));
        file.step(thread, 8000, Step::Begin(call), &[])?;
        file.step(thread, 8010, Step::End(0), &[result])?;
        file.step(thread, 9000, Step::End(0), &[])?;
        file.finish()
    }

    #[test]
    fn every_log_and_table() {
        let folder = tempfile::tempdir().unwrap();
        write_sample(&folder.path().join("app.rmk")).unwrap();
        let trace = Trace::open(&[folder.path()]).unwrap();
        let input = Input { trace: &trace, selection: &Selection::default(), progress: &AtomicU64::new(0) };
        let reports = Reports {
            call_logging: true,
            host_timing: true,
            device_timing: true,
            kernel_submission: true,
            device_timeline: true,
            ccl_summary_report: true,
            verbose: true,
            pid: true,
            tid: true,
        };
        let mut text = Vec::new();
        write(input, &reports, &mut text).unwrap();
        expect_test::expect_file!["expected.txt"].assert_eq(&String::from_utf8(text).unwrap());
    }
}
