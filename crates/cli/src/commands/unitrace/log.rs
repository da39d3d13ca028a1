//! unitrace's logs of calls and of device work. The reading that writes them also adds up the times for the tables.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use rangemark_format::device::{DeviceCopy, Dim3, Launch};
use rangemark_trace::chunks::{Chunks, ExportInput};
use rangemark_trace::text::printable;
use rangemark_trace::{Event, Findings, Kind, Sink, Source, Trace};

use super::flags::TextFlags;
use super::tables::{TimingSection, Timings};

/// Writes the logs that are asked for, if any.
pub fn write(
    input: ExportInput<'_>,
    flags: &TextFlags,
    out: &mut (dyn Write + Send),
) -> io::Result<(Findings, Timings)> {
    let out = Mutex::new(out);
    let deliver = |lines: Vec<u8>| out.lock().unwrap_or_else(PoisonError::into_inner).write_all(&lines);
    let mut timings = Timings::default();
    let findings = input.read(
        || LogSink { trace: input.trace, flags, log: Chunks::new(&deliver), timings: Timings::default() },
        |sink| {
            timings.merge(sink.timings);
            sink.log.finish()
        },
    )?;
    Ok((findings, timings))
}

struct LogSink<'a> {
    trace: &'a Trace,
    flags: &'a TextFlags,
    log: Chunks<'a>,
    timings: Timings,
}

impl LogSink<'_> {
    fn section(&self, event: &Event<'_>) -> Option<TimingSection> {
        let name = self.trace.name(event.name);
        let is_ccl = name.source == Source::Itt && name.domain.starts_with("oneCCL");
        match event.kind {
            Kind::Api => Some(TimingSection::Host),
            Kind::Kernel | Kind::Copy => Some(TimingSection::Device),
            Kind::Range | Kind::Task if is_ccl => Some(TimingSection::Ccl),
            _ => None,
        }
    }

    /// With `-v`, a kernel's name has its shape, and a copy's its size.
    fn name(&self, event: &Event<'_>) -> String {
        let name = printable(&self.trace.name(event.name).text);
        if !self.flags.verbose {
            return name;
        }
        if let Some(Launch { grid_blocks: Some(groups), block: Some(group_size), .. }) =
            event.details.launch.as_deref()
        {
            return format!("{name}[{} {}]", braced(groups), braced(group_size));
        }
        match event.details.copy.as_deref() {
            Some(DeviceCopy { bytes: Some(bytes), .. }) => format!("{name}[{bytes}]"),
            _ => name,
        }
    }

    fn append(&mut self, text: &str) {
        self.log.bytes.extend_from_slice(text.as_bytes());
    }

    /// What the lines for a call's entry and exit both have: the time, the ids that are asked for, and the name.
    fn describe_call(&self, call: &Event<'_>, ns: u64) -> String {
        let mut text = format!("[{ns}] ");
        if self.flags.pid {
            text += &format!("<PID:{}> ", self.trace.process_of(call.thread).pid);
        }
        if self.flags.tid {
            text += &format!("<TID:{}> ", self.trace.thread(call.thread).tid);
        }
        text + &self.name(call)
    }

    fn log_exit(&mut self, call: &Event<'_>) {
        self.append(&format!("<<<< {} [{} ns]", self.describe_call(call, call.end_ns), call.duration_ns()));
        if let Some(result) = &call.details.result {
            self.append(&format!(" -> {}", printable(&result.to_string())));
        }
        self.append("\n");
    }

    fn log_work(&mut self, work: &Event<'_>, name: &str, submitted_ns: u64) {
        let tid = self.trace.thread(work.thread).tid;
        let device =
            work.details.device.map(|device| printable(&self.trace.name(device).text)).unwrap_or_default();
        let Event { start_ns, end_ns, .. } = work;
        self.append(&format!(
            "Thread {tid} Device {device} : {name} [ns] \
             {submitted_ns} (append) {submitted_ns} (submit) {start_ns} (start) {end_ns} (end)\n"
        ));
    }
}

fn braced([x, y, z]: &Dim3) -> String {
    format!("{{{x}; {y}; {z}}}")
}

impl Sink for LogSink<'_> {
    const NESTED: bool = true;

    fn begin(&mut self, call: &Event<'_>) {
        if self.flags.call_logging && call.kind == Kind::Api {
            self.append(&format!(">>>> {}:\n", self.describe_call(call, call.start_ns)));
        }
    }

    fn event(&mut self, event: &Event<'_>) {
        if event.unfinished {
            return;
        }
        let Some(section) = self.section(event) else { return };
        let name = self.name(event);
        let submitted_ns = event.details.submitted_ns.unwrap_or(event.start_ns);
        match section {
            TimingSection::Host if self.flags.call_logging => self.log_exit(event),
            TimingSection::Device if self.flags.device_timeline => self.log_work(event, &name, submitted_ns),
            _ => {}
        }
        self.log.pass_on();
        self.timings.add(section, name, event.duration_ns(), event.start_ns.saturating_sub(submitted_ns));
    }

    fn is_done(&self) -> bool {
        self.log.has_failed()
    }
}
