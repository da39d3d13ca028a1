//! rocprofv3's JSON: an object for each process, with an array for each table.
//!
//! Events come mixed, so their records wait in a temporary file until they can be put in that order.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Mutex;

use rangemark_trace::chunks::Input;
use rangemark_trace::stats::Durations;
use rangemark_trace::{Event, Findings, Kind, NameId, Sink};
use serde_json::{Value, json};

use super::stats::{Stats, Tally};
use super::survey::Survey;
use super::{
    CONTROL_CALLS, CONTROL_DOMAIN, COPIES, MARKER_DOMAIN, Table, Work, agents, bare_kernel_name, domain,
};
use crate::json::Append;
use crate::{Out, lock};

/// The array after the tables' own, which has the markers' texts.
const MESSAGES: usize = Table::ALL.len();
const CHUNK_BYTES: usize = 256 << 10;

/// Kinds have the numbers that ROCm 7.0 gives them.
const COPY_KIND: usize = 10;
const KERNEL_KIND: usize = 11;
const MARKER_KIND: usize = 32;

/// What [`write_file`] puts in its folder.
pub const FILE: &str = "results.json";

/// Writes the events to a new file.
pub fn write_file(input: Input<'_>, folder: &Path) -> io::Result<Findings> {
    write_file_with_commands(input, &[], folder)
}

/// The same, given each process's command line, of which a trace has only the program's name.
pub fn write_file_with_commands(
    input: Input<'_>,
    commands: &[Vec<String>],
    folder: &Path,
) -> io::Result<Findings> {
    let mut file = io::BufWriter::new(File::create_new(folder.join(FILE))?);
    write_with_commands(input, commands, folder, &mut file)
        .and_then(|findings| file.flush().map(|()| findings))
}

/// Writes the events. `scratch` is a folder with room for as much again.
pub fn write(input: Input<'_>, scratch: &Path, out: Out<'_>) -> io::Result<Findings> {
    write_with_commands(input, &[], scratch, out)
}

fn write_with_commands(
    input: Input<'_>,
    commands: &[Vec<String>],
    scratch: &Path,
    out: Out<'_>,
) -> io::Result<Findings> {
    let survey = &Survey::new(input)?;
    let kinds = &Kinds::new(survey);
    let spool =
        &Mutex::new(Spool { file: tempfile::tempfile_in(scratch)?, length: 0, parts: BTreeMap::new() });
    let new = || {
        let (arrays, tally) = Default::default();
        Writer { survey, kinds, spool, process: 0, arrays, tally, result: Ok(()) }
    };
    let mut stats = Stats::default();
    let findings = input.read(new, |mut writer| {
        writer.flush();
        stats.add(input.trace, writer.tally);
        writer.result
    })?;
    let (spool, symbols) = (lock(spool), kernel_symbols(survey));
    out.write_all(b"{\"rocprofiler-sdk-tool\":[")?;
    for process in 0..input.trace.processes.len() {
        let (metadata, agents) = (metadata(survey, process, commands.get(process)), agents(survey, process));
        let comma = if process == 0 { "" } else { "," };
        write!(out, r#"{comma}{{"metadata":{metadata},"agents":{agents},"summary":"#)?;
        write_summary(&stats, process, out)?;
        write!(out, r#","kernel_symbols":{symbols},"counters":[],"code_objects":[],"host_functions":[],"#)?;
        write!(out, r#""callback_records":{{"counter_collection":[]}},"strings":{{"callback_records":[],"#)?;
        write!(out, r#""correlation_id":{{"external":[]}},"counters":{{"dimension_ids":[]}},"#)?;
        empty_arrays(
            out,
            "pc_sample_instructions pc_sample_comments att_filenames code_object_snapshot_filenames",
        )?;
        write!(out, r#""buffer_records":{},"marker_api":"#, kinds.listed)?;
        spool.array(process, MESSAGES, out)?;
        write!(out, r#"}},"buffer_records":{{"#)?;
        empty_arrays(out, "rccl_api memory_allocation scratch_memory rocdecode_api rocjpeg_api")?;
        empty_arrays(out, "pc_sample_host_trap pc_sample_stochastic")?;
        for table in Table::ALL {
            write!(out, r#"{}"{}":"#, if table as usize == 0 { "" } else { "," }, table.key())?;
            spool.array(process, table as usize, out)?;
        }
        out.write_all(b"}}")?;
    }
    out.write_all(b"]}\n")?;
    Ok(survey.add_notes(findings))
}

fn empty_arrays(out: Out<'_>, keys: &str) -> io::Result<()> {
    keys.split(' ').try_for_each(|key| write!(out, r#""{key}":[],"#))
}

/// As text that is safe on a terminal, which `serde_json`'s is not quite.
fn printed(value: Value) -> String {
    let mut text = String::new();
    for letter in value.to_string().chars() {
        if letter.is_control() {
            text += &format!("\\u{:04x}", u32::from(letter));
        } else {
            text.push(letter);
        }
    }
    text
}

fn metadata(survey: &Survey<'_>, process: usize, command: Option<&Vec<String>>) -> String {
    let process = &survey.trace.processes[process];
    let [first, last] =
        [process.first_ns, process.last_ns].map(|ns| ns.saturating_add_signed(process.shift_ns));
    printed(json!({
        "node": {"hostname": process.host}, "pid": process.pid, "init_time": first, "fini_time": last,
        "command": command.unwrap_or(&vec![process.program.clone()]), "config": {},
    }))
}

/// An agent's handle is its logical id and 1, since a handle of 0 means none.
fn handle(agent: u64) -> u64 {
    agent.wrapping_add(1)
}

fn agents(survey: &Survey<'_>, process: usize) -> String {
    let mut agents = survey.agents(process..process + 1);
    for agent in &mut agents {
        agent.insert("id".into(), json!({"handle": handle(agents::logical_id(agent))}));
    }
    printed(json!(agents))
}

/// Indexed by id, so the first is blank.
fn kernel_symbols(survey: &Survey<'_>) -> String {
    let symbol = |id: u64, text: &str, mangled: &str, [vector, accumulation, scalar]: [u64; 3]| {
        json!({
            "size": 88, "kernel_id": id, "kernel_name": mangled, "formatted_kernel_name": text,
            "demangled_kernel_name": text, "truncated_kernel_name": bare_kernel_name(text),
            "arch_vgpr_count": vector, "accum_vgpr_count": accumulation, "sgpr_count": scalar,
        })
    };
    let known = survey.kernels.iter().map(|(&(name, registers), &id)| {
        let name = survey.trace.name(name);
        symbol(id, &name.text, name.mangled.as_ref().unwrap_or(&name.text), registers)
    });
    let symbols: Vec<_> = [symbol(0, "", "", [0; 3])].into_iter().chain(known).map(printed).collect();
    format!("[{}]", symbols.join(","))
}

/// A name at a time, since there may be very many.
fn write_summary(stats: &Stats<'_>, process: usize, out: Out<'_>) -> io::Result<()> {
    let figures = |set: &Durations| {
        let variance = set.stddev().powi(2);
        let squares = variance * set.count().saturating_sub(1) as f64 + set.mean() * set.total() as f64;
        json!({
            "count": set.count(), "sum": set.total(), "sqr": squares.round(), "min": set.min(), "max": set.max(),
            "mean": set.mean(), "stddev": set.stddev(), "variance": variance,
        })
    };
    let comma = |index| if index == 0 { "" } else { "," };
    out.write_all(b"[")?;
    for (index, summary) in stats.of(process).iter().enumerate() {
        let (domain, all) = (summary.table.key().to_uppercase(), printed(figures(&summary.all)));
        let unclosed = all.trim_end_matches('}');
        write!(out, r#"{}{{"domain":"{domain}","stats":{unclosed},"operations":["#, comma(index))?;
        for (index, (name, set)) in summary.by_name.iter().enumerate() {
            write!(out, "{}{}", comma(index), printed(json!({"key": name, "value": figures(set)})))?;
        }
        out.write_all(b"]}}")?;
    }
    out.write_all(b"]")
}

/// The table of kinds and their operations, into which records point.
struct Kinds {
    listed: String,
    of_calls: HashMap<(Table, NameId), (usize, usize)>,
}

impl Kinds {
    fn new(survey: &Survey<'_>) -> Self {
        let mut kinds = vec![(String::from("NONE"), Vec::new()); MARKER_KIND + 1];
        let dispatch = ["KERNEL_DISPATCH_NONE", "KERNEL_DISPATCH_ENQUEUE", "KERNEL_DISPATCH_COMPLETE"];
        for (number, kind, operations) in [
            (1, "HSA_CORE_API", &[][..]),
            (2, "HSA_AMD_EXT_API", &[]),
            (3, "HSA_IMAGE_EXT_API", &[]),
            (4, "HSA_FINALIZE_EXT_API", &[]),
            (5, "HIP_RUNTIME_API", &[]),
            (6, "HIP_COMPILER_API", &[]),
            (8, CONTROL_DOMAIN, &CONTROL_CALLS),
            (COPY_KIND, "MEMORY_COPY", &COPIES.map(|copy| copy.0)),
            (KERNEL_KIND, "KERNEL_DISPATCH", &dispatch),
            (MARKER_KIND, MARKER_DOMAIN, &["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"]),
        ] {
            kinds[number] = (kind.into(), operations.to_vec());
        }
        let mut of_calls = HashMap::new();
        for &(table, id) in &survey.names {
            let name = survey.trace.name(id);
            let kind = place(&mut kinds, (domain(table, name), Vec::new()), |a, b| a.0 == b.0);
            if kind != MARKER_KIND {
                of_calls.insert((table, id), (kind, place(&mut kinds[kind].1, &name.text, PartialEq::eq)));
            }
        }
        let listed = kinds.iter().map(|(kind, operations)| json!({"kind": kind, "operations": operations}));
        Self { listed: printed(listed.collect()), of_calls }
    }
}

/// The index of an item, which is added if it is new.
fn place<T>(list: &mut Vec<T>, item: T, is_same: impl Fn(&T, &T) -> bool) -> usize {
    list.iter().position(|known| is_same(known, &item)).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

struct Spool {
    file: File,
    length: u64,
    /// By process and array, the offset and length of each run of elements. Each element starts with a comma.
    parts: BTreeMap<(usize, usize), Vec<(u64, usize)>>,
}

impl Spool {
    fn add(&mut self, process: usize, array: usize, elements: &[u8]) -> io::Result<()> {
        self.parts.entry((process, array)).or_default().push((self.length, elements.len()));
        self.length += elements.len() as u64;
        self.file.write_all(elements)
    }

    fn array(&self, process: usize, array: usize, out: Out<'_>) -> io::Result<()> {
        out.write_all(b"[")?;
        let mut elements = Vec::new();
        for (index, &(offset, length)) in self.parts.get(&(process, array)).into_iter().flatten().enumerate()
        {
            elements.resize(length, 0);
            self.file.read_exact_at(&mut elements, offset)?;
            out.write_all(&elements[usize::from(index == 0)..])?;
        }
        out.write_all(b"]")
    }
}

struct Writer<'a> {
    survey: &'a Survey<'a>,
    kinds: &'a Kinds,
    spool: &'a Mutex<Spool>,
    process: usize,
    arrays: [Vec<u8>; MESSAGES + 1],
    tally: Tally,
    result: io::Result<()>,
}

impl Writer<'_> {
    fn flush(&mut self) {
        for (array, elements) in
            self.arrays.iter_mut().enumerate().filter(|(_, elements)| !elements.is_empty())
        {
            if self.result.is_ok() {
                self.result = lock(self.spool).add(self.process, array, elements);
            }
            elements.clear();
        }
    }
}

/// Fills each `%` of `template` with the next number.
fn fill<'a>(out: &'a mut Vec<u8>, template: &str, numbers: &[u64]) -> &'a mut Vec<u8> {
    let mut parts = template.split('%');
    numbers
        .iter()
        .zip(&mut parts)
        .fold(out, |out, (&number, part)| out.raw(part).number(number))
        .raw(parts.next().unwrap_or(""))
}

impl Sink for Writer<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let (survey, trace) = (self.survey, self.survey.trace);
        let Some(table) = Table::of(trace, event) else { return };
        let (thread, work) = (trace.thread(event.thread), Work::of(trace, event));
        if thread.process != self.process || self.arrays.iter().any(|array| array.len() >= CHUNK_BYTES) {
            self.flush();
            self.process = thread.process;
        }
        let (size, (kind, operation)) = match (event.kind, self.kinds.of_calls.get(&(table, event.name))) {
            (_, Some(&call)) => (64, call),
            (Kind::Kernel, _) => (184, (KERNEL_KIND, 2)),
            (Kind::Copy, _) => (96, (COPY_KIND, work.direction)),
            (Kind::Mark, _) => (64, (MARKER_KIND, 0)),
            (Kind::Range, _) => (64, (MARKER_KIND, 1)),
            _ => (64, (MARKER_KIND, 2)),
        };
        let id = survey.correlation(table, event);
        if table == Table::Marker {
            let text = super::marker_text::with_fields(trace, event);
            fill(&mut self.arrays[MESSAGES], r#",{"key":%,"value":"#, &[id])
                .string(text.as_ref().unwrap_or(&trace.name(event.name).text))
                .raw("}");
        }
        let (out, device) = (&mut self.arrays[table as usize], survey.number(event.details.device));
        fill(out, r#",{"size":%,"kind":%,"operation":%,"#, &[size, kind as u64, operation as u64]);
        fill(
            out,
            r#""correlation_id":{"internal":%,"external":0,"ancestor":%},"#,
            &[id, survey.ancestor(event)],
        );
        let moment = [event.start_ns, event.end_ns, thread.tid.into()];
        fill(out, r#""start_timestamp":%,"end_timestamp":%,"thread_id":%"#, &moment);
        if table.is_device() {
            fill(out, r#","stream_id":{"handle":%}"#, &[work.stream]);
        }
        if table == Table::Kernel {
            let place = [handle(device), survey.number(event.details.queue)];
            let ids = [survey.kernel_id(event, &work), work.dispatch.unwrap_or(event.id)];
            let sizes = [work.private_segment, work.group_segment];
            fill(
                out,
                r#","dispatch_info":{"size":72,"agent_id":{"handle":%},"queue_id":{"handle":%},"#,
                &place,
            );
            fill(out, r#""kernel_id":%,"dispatch_id":%,"#, &ids);
            fill(out, r#""private_segment_size":%,"group_segment_size":%,"#, &sizes);
            fill(out, r#""workgroup_size":{"x":%,"y":%,"z":%},"#, &work.workgroup);
            fill(out, r#""grid_size":{"x":%,"y":%,"z":%}}"#, &work.grid);
        } else if table == Table::Copy {
            let [from, to] = work.ends(device).map(handle);
            fill(
                out,
                r#","src_agent_id":{"handle":%},"dst_agent_id":{"handle":%},"bytes":%"#,
                &[from, to, work.bytes],
            );
        }
        out.raw("}");
        self.tally.add(thread.process, table, event, &work);
    }

    fn is_done(&self) -> bool {
        self.result.is_err()
    }
}
