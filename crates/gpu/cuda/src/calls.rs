//! What each of the driver's calls means to the tracer. `calls.txt` lists them by name, and CUPTI knows their ids.

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

use rangemark_recorder::bytes::before_first;
use rangemark_recorder::{self as recorder, Name};

use crate::abi::{self, Handle, handle_at};
use crate::cupti::Cupti;

/// Above every id so far, with room for some years of new calls.
const ID_LIMIT: usize = 1536;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallRole {
    Launch(LaunchKind, StreamPlace),
    Wait,
    BeginCapture,
    DestroyStream,
    /// Its parameters start with a place for an executable graph, and the graph to make that from.
    MakeGraph,
    /// They start with an executable graph, which goes away or changes how many of its nodes run.
    ForgetGraph,
    Resume,
    Pause,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LaunchKind {
    Kernel,
    /// The call's parameters start with the executable graph.
    Graph,
    Copy,
    Fill,
}

/// Where a call's parameters have its stream.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StreamPlace {
    Offset(u8),
    InConfig,
    /// It has none, and blocks the host.
    Default,
}

#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub name: &'static Name,
    pub role: CallRole,
    /// Whether its default stream is the thread's own.
    is_per_thread: bool,
}

impl Call {
    /// # Safety
    ///
    /// The parameters must be this call's, and the place that of its role.
    pub unsafe fn stream(&self, place: StreamPlace, parameters: *const c_void) -> Handle {
        let stream = match place {
            // SAFETY: `calls.txt` says that the stream is there.
            StreamPlace::Offset(offset) => unsafe { handle_at(parameters, offset.into()) },
            // SAFETY: it says that they start with a pointer to the configuration.
            StreamPlace::InConfig => match unsafe { handle_at(parameters, 0) } {
                config if config.is_null() => null_mut(),
                // SAFETY: the driver is about to read the same configuration.
                config => unsafe { handle_at(config, abi::STREAM_IN_CONFIG) },
            },
            StreamPlace::Default => null_mut(),
        };
        if stream.is_null() && self.is_per_thread {
            without_provenance_mut(abi::STREAM_PER_THREAD)
        } else {
            stream
        }
    }

    /// Whether the work before it has ended when it returns.
    pub fn waits(&self) -> bool {
        matches!(self.role, CallRole::Wait | CallRole::Launch(LaunchKind::Copy, StreamPlace::Default))
    }
}

/// The listed calls, by id.
pub(crate) struct CallTable(Vec<Option<Call>>);

impl CallTable {
    /// `None` if there is no memory.
    pub fn new(cupti: &Cupti, domain: &'static Name) -> Option<Self> {
        let mut calls = Vec::new();
        calls.try_reserve_exact(ID_LIMIT).ok()?;
        for id in 0..ID_LIMIT as u32 {
            calls.push(cupti.call_name(id).and_then(|name| describe(name, domain)));
        }
        Some(Self(calls))
    }

    pub fn get(&self, id: u32) -> Option<&Call> {
        self.0.get(id as usize)?.as_ref()
    }

    pub fn ids(&self) -> impl Iterator<Item = u32> {
        (0..ID_LIMIT as u32).filter(|&id| self.get(id).is_some())
    }
}

fn describe(full_name: &[u8], domain: &'static Name) -> Option<Call> {
    let per_thread_name = full_name.strip_suffix(b"_ptsz").or(full_name.strip_suffix(b"_ptds"));
    let role = role_of(per_thread_name.unwrap_or(full_name))?;
    Some(Call { name: call_name(full_name, domain), role, is_per_thread: per_thread_name.is_some() })
}

/// The name that programmers write: `cuMemcpyHtoD` for `cuMemcpyHtoD_v2_ptds`.
pub(crate) fn call_name(full_name: &[u8], domain: &'static Name) -> &'static Name {
    recorder::name(domain, before_first(full_name, b'_'))
}

fn role_of(name: &[u8]) -> Option<CallRole> {
    let name = std::str::from_utf8(name).ok()?;
    let line =
        include_str!("calls.txt").lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
    let Some((kind, place)) = line.split_once(' ') else {
        return Some(match line {
            "wait" => CallRole::Wait,
            "begin-capture" => CallRole::BeginCapture,
            "destroy-stream" => CallRole::DestroyStream,
            "make-graph" => CallRole::MakeGraph,
            "forget-graph" => CallRole::ForgetGraph,
            "resume" => CallRole::Resume,
            "pause" => CallRole::Pause,
            _ => CallRole::Other,
        });
    };
    let kind = match kind {
        "kernel" => LaunchKind::Kernel,
        "graph" => LaunchKind::Graph,
        "copy" => LaunchKind::Copy,
        _ => LaunchKind::Fill,
    };
    let place = match place {
        "config" => StreamPlace::InConfig,
        "default" => StreamPlace::Default,
        offset => StreamPlace::Offset(offset.parse().ok()?),
    };
    Some(CallRole::Launch(kind, place))
}
