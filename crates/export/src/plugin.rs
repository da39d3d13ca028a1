//! Feeding the event table to a library that implements `include/rangemark_plugin.h`.
//!
//! Every call into the plugin is made on the calling thread, in the header's order: `initialize`, `write` for
//! each batch, and `finalize`, even after an error.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::{io, ptr};

use anyhow::{Result, bail, ensure};
use libloading::Library;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::text::printable;
use rangemark_trace::{Findings, Kind, Name, NameId, Trace, Value};

use crate::table::{self, EventBatch, EventRow, ExtraColumns};
use crate::{pipeline, sys};

/// The C header that plugins are written against.
pub const HEADER: &str = include_str!("../include/rangemark_plugin.h");

const VERSION: u32 = 1;
const BATCH_ROWS: usize = 4096;

/// The header's `rangemark_event`.
#[repr(C)]
struct PluginEvent {
    kind: *const c_char,
    source: *const c_char,
    name: *const c_char,
    domain: *const c_char,
    host: *const c_char,
    args: *const c_char,
    device: *const c_char,
    queue: *const c_char,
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

static_assertions::assert_eq_size!(PluginEvent, [u8; 128]);

/// A loaded plugin of the right version. It is never unloaded, since it may leave threads or exit handlers.
pub struct Plugin {
    // Each returns null, or a C string that says what failed.
    initialize: unsafe extern "C" fn(output: *const c_char, state: *mut *mut c_void) -> *const c_char,
    write:
        unsafe extern "C" fn(state: *mut c_void, events: *const PluginEvent, count: usize) -> *const c_char,
    finalize: unsafe extern "C" fn(state: *mut c_void, is_complete: c_int) -> *const c_char,
}

impl Plugin {
    /// Loads the library. A bare name is a file in the working folder if there is one.
    pub fn load(path: &Path) -> Result<Self> {
        let path = if path.is_file() { Path::new(".").join(path) } else { path.into() };
        // SAFETY: loading runs the library's constructors, and the user asked for its code to be run.
        let library = unsafe { sys::open_library(&path) }?;
        let library = &*Box::leak(Box::new(library));
        // SAFETY: this function has this type in every version of the header.
        let get_version: unsafe extern "C" fn() -> u32 = unsafe { function(library, "version") }?;
        // SAFETY: it takes no arguments, and may be called before `initialize`.
        let version = unsafe { get_version() };
        ensure!(
            version == VERSION,
            "it is for plugin version {version}, and this rangemark has version {VERSION}"
        );
        Ok(Self {
            // SAFETY: the field has the type of `rangemark_plugin_initialize` in the version just checked.
            initialize: unsafe { function(library, "initialize") }?,
            // SAFETY: the field has the type of `rangemark_plugin_write` in the version just checked.
            write: unsafe { function(library, "write") }?,
            // SAFETY: the field has the type of `rangemark_plugin_finalize` in the version just checked.
            finalize: unsafe { function(library, "finalize") }?,
        })
    }

    /// Gives it the events. What it makes of `output` is its own affair.
    pub fn feed(&self, input: ExportInput<'_>, output: Option<&Path>) -> Result<Findings> {
        let output = output.map(|path| CString::new(path.as_os_str().as_encoded_bytes())).transpose()?;
        let strings = CStrings::new(input.trace);
        let state = self.initialize(output.as_ref())?;
        let fed = pipeline::run(
            |submit| table::read(input, BATCH_ROWS, submit),
            Ok,
            |batch| self.write(&state, &strings, &batch),
        );
        let finalized = self.finalize(state, fed.is_ok());
        let findings = fed?;
        finalized?;
        Ok(findings)
    }

    fn initialize(&self, output: Option<&CString>) -> io::Result<PluginState> {
        let mut state = ptr::null_mut();
        // SAFETY: `output` is null or a C string, and `state` can be written.
        let error = unsafe { (self.initialize)(or_null(output), &mut state) };
        // SAFETY: the header has `initialize` return null or a C string.
        unsafe { check("initialize", error) }?;
        Ok(PluginState(state))
    }

    fn write(&self, state: &PluginState, strings: &CStrings<'_>, batch: &EventBatch) -> io::Result<()> {
        let args: Vec<_> =
            batch.rows.iter().map(|row| batch.extra(row)?.args.as_deref().map(c_string)).collect();
        let mut events = Vec::with_capacity(batch.rows.len());
        for (row, args) in batch.rows.iter().zip(&args) {
            events.push(strings.event(row, batch.extra(row), args.as_ref()));
        }
        // SAFETY: the state is not finalized, and the events point into `strings` and `args`, which outlive the call.
        let error = unsafe { (self.write)(state.0, events.as_ptr(), events.len()) };
        // SAFETY: the header has `write` return null or a C string.
        unsafe { check("write", error) }
    }

    fn finalize(&self, state: PluginState, is_complete: bool) -> io::Result<()> {
        // SAFETY: the state came from `initialize`, and is consumed here.
        let error = unsafe { (self.finalize)(state.0, is_complete.into()) };
        // SAFETY: the header has `finalize` return null or a C string.
        unsafe { check("finalize", error) }
    }
}

/// What a successful `initialize` gave.
struct PluginState(*mut c_void);

/// # Safety
///
/// `F` must be the type of the function `rangemark_plugin_NAME`.
unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F> {
    let name = format!("rangemark_plugin_{name}");
    // SAFETY: `F` is the symbol's type, and the pointer stays valid since the library is never unloaded.
    match unsafe { library.get::<F>(name.as_bytes()) } {
        Ok(symbol) => Ok(*symbol),
        Err(_) => bail!("it does not export {name}"),
    }
}

/// # Safety
///
/// `error` must be null or a C string.
unsafe fn check(call: &str, error: *const c_char) -> io::Result<()> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: it is not null, so it is a C string, and it is copied before the plugin runs again.
    let message = unsafe { CStr::from_ptr(error) }.to_string_lossy();
    Err(io::Error::other(format!("{call} failed: {}", printable(&message))))
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\x00")).unwrap_or_default()
}

fn or_null(text: Option<&CString>) -> *const c_char {
    text.map_or(ptr::null(), |text| text.as_ptr())
}

struct CName {
    source: CString,
    text: CString,
    domain: CString,
}

impl CName {
    fn new(name: &Name) -> Self {
        Self {
            source: c_string(name.source.as_str()),
            text: c_string(&name.text),
            domain: c_string(&name.domain),
        }
    }
}

/// The texts of a trace, converted once for all batches.
struct CStrings<'a> {
    trace: &'a Trace,
    kinds: Vec<CString>,
    names: Vec<CName>,
    /// By process.
    hosts: Vec<CString>,
}

impl<'a> CStrings<'a> {
    fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            kinds: Kind::ALL.iter().map(|kind| c_string(kind.as_str())).collect(),
            names: trace.names.iter().map(CName::new).collect(),
            hosts: trace.processes.iter().map(|process| c_string(&process.host)).collect(),
        }
    }

    fn label(&self, id: Option<NameId>) -> *const c_char {
        or_null(id.map(|id| &self.names[id.0 as usize].text))
    }

    fn event(&self, row: &EventRow, extra: Option<&ExtraColumns>, args: Option<&CString>) -> PluginEvent {
        let extra = extra.unwrap_or(ExtraColumns::NONE);
        let thread = self.trace.thread(row.thread);
        let process = &self.trace.processes[thread.process];
        let name = &self.names[row.name.0 as usize];
        PluginEvent {
            kind: self.kinds[row.kind as usize].as_ptr(),
            source: name.source.as_ptr(),
            name: name.text.as_ptr(),
            domain: name.domain.as_ptr(),
            host: self.hosts[thread.process].as_ptr(),
            args: or_null(args),
            device: self.label(extra.device),
            queue: self.label(extra.queue),
            start_ns: row.start_ns,
            end_ns: row.end_ns,
            id: row.id,
            parent: row.parent,
            task: extra.task.unwrap_or(0),
            value: extra.value.as_ref().and_then(Value::as_f64).unwrap_or(f64::NAN),
            pid: process.pid,
            tid: thread.tid,
            rank: process.rank.map_or(-1, |rank| rank as i32),
            unfinished: row.unfinished.into(),
        }
    }
}
