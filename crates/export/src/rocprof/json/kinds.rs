//! The kinds of records and their operations. A record has no name, only an index into each.

use rangemark_trace::{Event, Kind, NameId};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::rocprof::survey::Survey;
use crate::rocprof::tables::{CONTROL_CALLS, CONTROL_DOMAIN, CopyOperation, MARKER_DOMAIN, RocprofTable};

// Kinds have the numbers that ROCm 7.0 gives them.
pub const COPY_KIND: usize = 10;
pub const KERNEL_KIND: usize = 11;
const MARKER_KIND: usize = 32;

const DISPATCH_OPERATIONS: [&str; 3] =
    ["KERNEL_DISPATCH_NONE", "KERNEL_DISPATCH_ENQUEUE", "KERNEL_DISPATCH_COMPLETE"];
pub const DISPATCH_COMPLETE: usize = 2;

const MARKER_OPERATIONS: [&str; 3] = ["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"];
const MARK: usize = 0;
const THREAD_RANGE: usize = 1;
const PROCESS_RANGE: usize = 2;

#[derive(Clone, Serialize)]
pub struct KindEntry<'a> {
    kind: String,
    operations: Vec<&'a str>,
}

#[derive(Clone, Copy)]
pub struct OperationIndex {
    pub kind: usize,
    pub operation: usize,
}

pub struct RecordKinds<'a> {
    /// `strings.buffer_records`.
    pub list: Vec<KindEntry<'a>>,
    of_calls: FxHashMap<(RocprofTable, NameId), OperationIndex>,
}

impl<'a> RecordKinds<'a> {
    pub fn new(survey: &Survey<'a>) -> Self {
        let mut list = vec![KindEntry { kind: "NONE".into(), operations: Vec::new() }; MARKER_KIND + 1];
        for (number, kind, operations) in [
            (1, "HSA_CORE_API", &[][..]),
            (2, "HSA_AMD_EXT_API", &[]),
            (3, "HSA_IMAGE_EXT_API", &[]),
            (4, "HSA_FINALIZE_EXT_API", &[]),
            (5, "HIP_RUNTIME_API", &[]),
            (6, "HIP_COMPILER_API", &[]),
            (8, CONTROL_DOMAIN, &CONTROL_CALLS),
            (COPY_KIND, "MEMORY_COPY", &CopyOperation::ALL.map(CopyOperation::name)),
            (KERNEL_KIND, "KERNEL_DISPATCH", &DISPATCH_OPERATIONS),
            (MARKER_KIND, MARKER_DOMAIN, &MARKER_OPERATIONS),
        ] {
            list[number] = KindEntry { kind: kind.into(), operations: operations.to_vec() };
        }
        let mut kinds = Self { list, of_calls: FxHashMap::default() };
        for &(table, id) in &survey.host_names {
            let name = survey.trace.name(id);
            let domain = table.domain(name);
            // A marker's text is no operation. It goes in `strings.marker_api`.
            if domain != MARKER_DOMAIN {
                let index = kinds.find_or_add(domain, &name.text);
                kinds.of_calls.insert((table, id), index);
            }
        }
        kinds
    }

    fn find_or_add(&mut self, domain: String, function: &'a str) -> OperationIndex {
        let kind = self.list.iter().position(|entry| entry.kind == domain).unwrap_or(self.list.len());
        if kind == self.list.len() {
            self.list.push(KindEntry { kind: domain, operations: Vec::new() });
        }
        let operations = &mut self.list[kind].operations;
        let operation = operations.iter().position(|known| *known == function).unwrap_or(operations.len());
        if operation == operations.len() {
            operations.push(function);
        }
        OperationIndex { kind, operation }
    }

    /// That of a marker or a call.
    pub fn of_host_event(&self, table: RocprofTable, event: &Event<'_>) -> OperationIndex {
        if let Some(&call) = self.of_calls.get(&(table, event.name)) {
            return call;
        }
        let operation = match event.kind {
            Kind::Mark => MARK,
            Kind::Range => THREAD_RANGE,
            _ => PROCESS_RANGE,
        };
        OperationIndex { kind: MARKER_KIND, operation }
    }
}
