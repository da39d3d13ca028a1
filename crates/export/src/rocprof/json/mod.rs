//! rocprofv3's JSON: an object for each process, with an array for each table.
//!
//! Events come mixed, so the `sink` puts their records in a temporary file, the `spool`. The document is then
//! written around them, a piece at a time, since it may be gigabytes.
//!
//! Each module uses only those before it: `kinds`, `spool`, `sink`.

mod kinds;
mod sink;
mod spool;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Mutex;

use rangemark_trace::chunks::ExportInput;
use rangemark_trace::stats::Durations;
use rangemark_trace::{Findings, Process, lock};
use serde::Serialize;
use serde_json::{Value, json};

use super::kernel_name::bare_kernel_name;
use super::records::SdkHandle;
use super::stats::{RocprofStatistics, TableStatistics};
use super::survey::{KernelKey, Survey};
use super::tables::RocprofTable;
use crate::json::{Append, render};
use kinds::RecordKinds;
use sink::JsonSink;
use spool::{ArraySpool, SpooledArray};

/// What [`write_file`] puts in its folder.
pub const FILE: &str = "results.json";

// Readers expect these members, though a trace has nothing for them.
const EMPTY_IN_PROCESS: &str =
    r#""counters":[],"code_objects":[],"host_functions":[],"callback_records":{"counter_collection":[]}"#;
const EMPTY_IN_STRINGS: &str = concat!(
    r#""callback_records":[],"correlation_id":{"external":[]},"counters":{"dimension_ids":[]},"#,
    r#""pc_sample_instructions":[],"pc_sample_comments":[],"att_filenames":[],"#,
    r#""code_object_snapshot_filenames":[]"#,
);
const EMPTY_IN_BUFFER_RECORDS: &str = concat!(
    r#""rccl_api":[],"memory_allocation":[],"scratch_memory":[],"rocdecode_api":[],"rocjpeg_api":[],"#,
    r#""pc_sample_host_trap":[],"pc_sample_stochastic":[]"#,
);

/// Writes the events to a new file.
pub fn write_file(input: ExportInput<'_>, folder: &Path) -> io::Result<Findings> {
    write_file_with_commands(input, &[], folder)
}

/// The same, given each process's command line, of which a trace has only the program's name.
pub fn write_file_with_commands(
    input: ExportInput<'_>,
    commands: &[Vec<String>],
    folder: &Path,
) -> io::Result<Findings> {
    let mut file = BufWriter::new(File::create_new(folder.join(FILE))?);
    let findings = write_with_commands(input, commands, folder, &mut file)?;
    file.flush()?;
    Ok(findings)
}

/// Writes the events. `scratch` is a folder with room for as much again.
pub fn write(input: ExportInput<'_>, scratch: &Path, out: &mut dyn Write) -> io::Result<Findings> {
    write_with_commands(input, &[], scratch, out)
}

fn write_with_commands(
    input: ExportInput<'_>,
    commands: &[Vec<String>],
    scratch: &Path,
    out: &mut dyn Write,
) -> io::Result<Findings> {
    let survey = &Survey::new(input)?;
    let kinds = &RecordKinds::new(survey);
    let spool = &Mutex::new(ArraySpool::new(scratch)?);
    let mut statistics = RocprofStatistics::default();
    let mut findings = input.read(
        || JsonSink::new(survey, kinds, spool),
        |sink| {
            statistics.merge(input.trace, sink.finish()?);
            Ok(())
        },
    )?;
    survey.add_notes(&mut findings);

    let spool = lock(spool);
    let symbols = kernel_symbols(survey);
    let kinds = to_json(&kinds.list);
    write!(out, r#"{{"rocprofiler-sdk-tool":["#)?;
    for (index, process) in input.trace.processes.iter().enumerate() {
        write!(out, r#"{}{{"metadata":{}"#, comma(index), metadata(process, commands.get(index)))?;
        write!(out, r#","agents":{},"summary":"#, agents(survey, process))?;
        write_summary(&statistics.of_process(index), out)?;
        write!(out, r#","kernel_symbols":{symbols},{EMPTY_IN_PROCESS}"#)?;
        write!(out, r#","strings":{{{EMPTY_IN_STRINGS},"buffer_records":{kinds},"marker_api":"#)?;
        spool.write_array(index, SpooledArray::MarkerTexts, out)?;
        write!(out, r#"}},"buffer_records":{{{EMPTY_IN_BUFFER_RECORDS}"#)?;
        for table in RocprofTable::ALL {
            write!(out, r#","{}":"#, table.key())?;
            spool.write_array(index, SpooledArray::Records(table), out)?;
        }
        out.write_all(b"}}")?;
    }
    out.write_all(b"]}\n")?;
    Ok(findings)
}

fn to_json(value: &impl Serialize) -> String {
    render(|out| out.json(value))
}

/// What goes before the element of an array that has this index.
fn comma(index: usize) -> &'static str {
    if index == 0 { "" } else { "," }
}

fn metadata(process: &Process, command: Option<&Vec<String>>) -> String {
    to_json(&json!({
        "node": {"hostname": process.host},
        "pid": process.pid,
        "init_time": process.shifted_first_ns(),
        "fini_time": process.shifted_last_ns(),
        "command": command.unwrap_or(&vec![process.program.clone()]),
        "config": {},
    }))
}

fn agents(survey: &Survey<'_>, process: &Process) -> String {
    let mut agents = survey.agents(std::slice::from_ref(process));
    for agent in &mut agents {
        agent.set_handle(SdkHandle::of_agent(agent.logical_id()));
    }
    to_json(&agents)
}

/// Readers index it by id, so the first is blank.
fn kernel_symbols(survey: &Survey<'_>) -> String {
    let mut symbols = vec![kernel_symbol(0, &KernelKey::default(), "", "")];
    for (kernel, &id) in &survey.kernel_ids {
        let name = survey.trace.name(kernel.name);
        symbols.push(kernel_symbol(id, kernel, &name.text, name.mangled.as_ref().unwrap_or(&name.text)));
    }
    format!("[{}]", symbols.join(","))
}

fn kernel_symbol(id: u64, kernel: &KernelKey, name: &str, mangled: &str) -> String {
    to_json(&json!({
        "size": 88,
        "kernel_id": id,
        "kernel_name": mangled,
        "formatted_kernel_name": name,
        "demangled_kernel_name": name,
        "truncated_kernel_name": bare_kernel_name(name),
        "arch_vgpr_count": kernel.vector_registers,
        "accum_vgpr_count": kernel.accumulation_registers,
        "sgpr_count": kernel.scalar_registers,
    }))
}

/// A name at a time, since there may be very many.
fn write_summary(tables: &[TableStatistics<'_>], out: &mut dyn Write) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, table) in tables.iter().enumerate() {
        let all = to_json(&figures(&table.all));
        let unclosed = all.trim_end_matches('}');
        write!(out, r#"{}{{"domain":"{}","stats":{unclosed},"operations":["#, comma(index), table.domain)?;
        for (index, (name, durations)) in table.by_name.iter().enumerate() {
            write!(out, "{}{}", comma(index), to_json(&json!({"key": name, "value": figures(durations)})))?;
        }
        out.write_all(b"]}}")?;
    }
    out.write_all(b"]")
}

fn figures(durations: &Durations) -> Value {
    let variance = durations.stddev().powi(2);
    let sum_of_squares =
        variance * durations.count().saturating_sub(1) as f64 + durations.mean() * durations.total() as f64;
    json!({
        "count": durations.count(),
        "sum": durations.total(),
        "sqr": sum_of_squares.round(),
        "min": durations.min(),
        "max": durations.max(),
        "mean": durations.mean(),
        "stddev": durations.stddev(),
        "variance": variance,
    })
}
