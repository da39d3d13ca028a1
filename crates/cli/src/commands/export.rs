//! `rangemark export`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rangemark_trace::{Event, Kind, Sink, Trace};
use serde_json::json;

use super::report::{argument, fields};
use crate::input::{Input, say_notes};
use crate::output::{self, Existing};

/// Write the events in another tool's format
#[derive(clap::Args)]
pub struct Args {
    /// The format to write
    #[arg(long, value_parser = ["jsonl"])]
    format: String,
    /// The file to write, or - for stdout
    #[arg(short, long, value_name = "PATH", default_value = "trace.jsonl")]
    output: PathBuf,
    #[command(flatten)]
    input: Input,
}

struct Lines<'a>(&'a Trace, Vec<u8>);

impl Sink for Lines<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let (trace, details) = (self.0, event.details);
        let (name, process, text) =
            (trace.name(event.name), trace.process_of(event.thread), |id| &trace.name(id).text);
        let args: serde_json::Map<_, _> =
            details.args.iter().map(|(key, value)| (text(*key).clone(), argument(value))).collect();
        let line = fields(json!({
            "kind": event.kind.as_str(), "source": name.source.as_str(), "name": name.text, "domain": name.domain,
            "host": process.host, "pid": process.pid, "tid": trace.thread(event.thread).tid, "rank": process.rank,
            "start_ns": event.start_ns, "end_ns": event.end_ns, "id": event.id,
            "parent": (event.parent != 0).then_some(event.parent), "task": details.task,
            "unfinished": event.unfinished.then_some(true),
            "value": details.value.as_ref().filter(|_| event.kind == Kind::Counter).map(argument),
            "args": (!args.is_empty()).then_some(args), "device": details.device.map(text), "queue": details.queue.map(text),
        }));
        let _ = writeln!(self.1, "{}", serde_json::Value::Object(line));
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let opened = args.input.open()?;
    let reading = opened.read(|| Lines(&opened.trace, Vec::new()))?;
    output::write(&args.output, Existing::Keep, |out| {
        Ok(reading.sinks.iter().try_for_each(|sink| out.write_all(&sink.1))?)
    })?;
    say_notes(&reading.findings.notes);
    Ok(ExitCode::SUCCESS)
}
