//! The code that one process has mapped.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use crate::binary::{Binaries, Binary, MapsLine, UnwindTables};
use crate::namer::NameRequest;
use crate::writer::SampleWriter;

#[derive(Clone)]
struct Mapping {
    end: u64,
    /// Added to an address, it gives the offset in the file. It wraps.
    to_offset: u64,
    /// `None` for code that was generated at run time.
    binary: Option<Rc<Binary>>,
}

/// An instruction.
#[derive(Clone, Copy)]
pub struct Code<'a> {
    /// `None` if it was generated at run time.
    pub binary: Option<&'a Binary>,
    /// The address that it was linked at, or else that in the process.
    pub address: u64,
}

impl<'a> Code<'a> {
    pub fn tables(&self) -> Option<&'a UnwindTables> {
        self.binary?.tables()
    }

    /// Its number in the file. `process` and `pid` are those of the process that runs it.
    pub fn location(&self, process: u32, pid: u32, writer: &mut SampleWriter) -> u32 {
        let address = self.address;
        let Some(binary) = self.binary else {
            let stamp = 1 << 32 | u64::from(process);
            return writer.location(stamp, address, |location| {
                let path = format!("/tmp/perf-{pid}.map").into();
                NameRequest {
                    location,
                    address,
                    function_start: address,
                    stamp,
                    library: String::new(),
                    path,
                }
            });
        };
        writer.location(binary.number.into(), address, |location| NameRequest {
            location,
            address,
            function_start: self
                .tables()
                .and_then(|tables| tables.function_start(address))
                .unwrap_or(address),
            stamp: binary.stamp,
            library: binary.name.clone(),
            path: binary.path.clone(),
        })
    }
}

/// By their starts. None overlap.
#[derive(Clone, Default)]
pub struct AddressSpace(BTreeMap<u64, Mapping>);

impl AddressSpace {
    /// Adds a mapping of the process `pid`, in place of whatever was at its addresses.
    pub fn add(&mut self, pid: u32, line: &MapsLine<'_>, binaries: &mut Binaries) {
        let (start, end) = (line.addresses.start, line.addresses.end);
        if let Some((_, last)) = self.0.range(..end).next_back().filter(|(_, last)| last.end > end) {
            self.0.insert(end, last.clone());
        }
        if let Some((_, before)) = self.0.range_mut(..start).next_back() {
            before.end = before.end.min(start);
        }
        while let Some((&covered, _)) = self.0.range(start..end).next() {
            self.0.remove(&covered);
        }
        let is_memory =
            [&b"//anon"[..], b"/memfd:", b"/dev/zero"].iter().any(|name| line.path.starts_with(name));
        let is_file = line.path == b"[vdso]" || (line.path.starts_with(b"/") && !is_memory);
        let binary = is_file.then(|| binaries.find(pid, OsStr::from_bytes(line.path).as_ref()));
        self.0.insert(start, Mapping { end, to_offset: line.offset.wrapping_sub(start), binary });
    }

    fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        self.0
            .range(..=address)
            .next_back()
            .map(|(_, mapping)| mapping)
            .filter(|mapping| address < mapping.end)
    }

    pub fn has_code_at(&self, address: u64) -> bool {
        self.mapping_at(address).is_some()
    }

    /// `None` if no code is known to be there.
    pub fn code_at(&self, address: u64) -> Option<Code<'_>> {
        let mapping = self.mapping_at(address)?;
        let Some(binary) = mapping.binary.as_deref() else { return Some(Code { binary: None, address }) };
        let offset = address.wrapping_add(mapping.to_offset);
        let linked = binary.tables().and_then(|tables| tables.address_of(offset));
        Some(Code { binary: Some(binary), address: linked.unwrap_or(offset) })
    }
}
