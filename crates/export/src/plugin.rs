//! Feeding the event table to a library that implements `include/rangemark_plugin.h`.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{io, ptr};

use anyhow::{Context, Result, ensure};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use rangemark_trace::chunks::Input;
use rangemark_trace::text::printable;
use rangemark_trace::{Findings, Kind, NameId, Trace};

use crate::pipeline;
use crate::table::{self, Batch};

/// The C header.
pub const HEADER: &str = include_str!("../include/rangemark_plugin.h");

const VERSION: u32 = 1;
const BATCH_ROWS: usize = 4096;

type Text = *const c_char;

#[repr(C)]
struct Event {
    kind: Text,
    source: Text,
    name: Text,
    domain: Text,
    host: Text,
    args: Text,
    device: Text,
    queue: Text,
    start_ns: u64,
    end_ns: u64,
    id: u64,
    parent: u64,
    task: u64,
    value: f64,
    pid: u32,
    tid: u32,
    rank: i32,
    unfinished: u32,
}

static_assertions::assert_eq_size!(Event, [u8; 128]);

/// A loaded plugin of the right version. It is never unloaded, since it may leave threads or exit handlers.
pub struct Plugin {
    initialize: unsafe extern "C" fn(Text, *mut *mut c_void) -> Text,
    write: unsafe extern "C" fn(*mut c_void, *const Event, usize) -> Text,
    finalize: unsafe extern "C" fn(*mut c_void, c_int) -> Text,
}

impl Plugin {
    /// Loads the library. A bare name is a file in the working folder if there is one.
    pub fn load(path: &Path) -> Result<Self> {
        let path = if path.is_file() { Path::new(".").join(path) } else { path.into() };
        // SAFETY: the user asked for this library's code to be run.
        let library = unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL) }?;
        let library = &*Box::leak(Box::new(library));
        // SAFETY: this function has this type in every version of the header.
        let version = unsafe { function::<unsafe extern "C" fn() -> u32>(library, "version")?() };
        ensure!(
            version == VERSION,
            "it is for plugin version {version}, and this rangemark has version {VERSION}"
        );
        // SAFETY: the fields have the types of that version of the header.
        unsafe {
            Ok(Self {
                initialize: function(library, "initialize")?,
                write: function(library, "write")?,
                finalize: function(library, "finalize")?,
            })
        }
    }

    /// Gives it the events.
    pub fn feed(&self, input: Input<'_>, output: Option<&Path>) -> Result<Findings> {
        let output = output.map(|path| CString::new(path.as_os_str().as_bytes())).transpose()?;
        let (texts, mut state) = (Texts::new(input.trace), ptr::null_mut());
        // SAFETY: here and below, the calls come in the header's order, with data that outlives them.
        unsafe { check("initialize", (self.initialize)(or_null(output.as_ref()), &mut state)) }?;
        let write = |batch: Batch| {
            let args = batch.rows.iter().map(|row| batch.extra(row)?.args.as_deref().map(c_text));
            let args: Vec<_> = args.collect();
            let events = texts.events(&batch, &args);
            // SAFETY: as above.
            unsafe { check("write", (self.write)(state, events.as_ptr(), events.len())) }
        };
        let fed = pipeline::run(|submit| table::read(input, BATCH_ROWS, submit), Ok, write);
        // SAFETY: as above.
        let ended = unsafe { check("finalize", (self.finalize)(state, fed.is_ok().into())) };
        Ok(fed.and_then(|findings| ended.map(|()| findings))?)
    }
}

/// # Safety
///
/// `F` must be the function's type.
unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    let name = format!("rangemark_plugin_{name}");
    // SAFETY: passed on from the caller.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    found.ok().map(|symbol| *symbol).with_context(|| format!("it does not export {name}"))
}

/// # Safety
///
/// `message` must be null or a C string.
unsafe fn check(call: &str, message: Text) -> io::Result<()> {
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: passed on from the caller.
    let message = unsafe { CStr::from_ptr(message) }.to_string_lossy();
    Err(io::Error::other(format!("{call} failed: {}", printable(&message))))
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\x00")).unwrap_or_default()
}

fn or_null(text: Option<&CString>) -> Text {
    text.map_or(ptr::null(), |text| text.as_ptr())
}

struct Texts<'a> {
    trace: &'a Trace,
    kinds: Vec<CString>,
    /// Source, text and domain.
    names: Vec<[CString; 3]>,
    hosts: Vec<CString>,
}

impl<'a> Texts<'a> {
    fn new(trace: &'a Trace) -> Self {
        let names =
            trace.names.iter().map(|name| [name.source.as_str(), &name.text, &name.domain].map(c_text));
        Self {
            trace,
            kinds: (0..).map_while(Kind::from_number).map(|kind| c_text(kind.as_str())).collect(),
            names: names.collect(),
            hosts: trace.processes.iter().map(|process| c_text(&process.host)).collect(),
        }
    }

    fn events(&self, batch: &Batch, args: &[Option<CString>]) -> Vec<Event> {
        let label = |id: Option<NameId>| or_null(id.map(|id| &self.names[id.0 as usize][1]));
        let events = batch.rows.iter().zip(args).map(|(row, args)| {
            let (thread, extra) = (self.trace.thread(row.thread), batch.extra(row));
            let process = &self.trace.processes[thread.process];
            let [source, name, domain] = self.names[row.name.0 as usize].each_ref().map(|text| text.as_ptr());
            Event {
                kind: self.kinds[row.kind as usize].as_ptr(),
                source,
                name,
                domain,
                host: self.hosts[thread.process].as_ptr(),
                args: or_null(args.as_ref()),
                device: label(extra.and_then(|extra| extra.device)),
                queue: label(extra.and_then(|extra| extra.queue)),
                start_ns: row.start_ns,
                end_ns: row.end_ns,
                id: row.id,
                parent: row.parent,
                task: extra.and_then(|extra| extra.task).unwrap_or(0),
                value: extra.and_then(|extra| extra.value.as_ref()?.as_f64()).unwrap_or(f64::NAN),
                pid: process.pid,
                tid: thread.tid,
                rank: process.rank.map_or(-1, |rank| rank as i32),
                unfinished: row.unfinished.into(),
            }
        });
        events.collect()
    }
}
