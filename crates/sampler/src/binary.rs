//! The executables and libraries that processes have mapped, with their unwind tables.
//!
//! One is read when a sample first lands in it. It is read and not mapped, since a file that is cut short under a mapping
//! would kill the launcher. Its addresses are those that it was linked at, so all processes share its tables.

use std::cell::OnceCell;
use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::gimli::{BaseAddresses, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};
use framehop::{ExplicitModuleSectionInfo, Module, Unwinder as _};
use object::{Object, ObjectSection, ObjectSegment, ReadCache};
use rustc_hash::{FxBuildHasher, FxHashMap};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::cpu::{self, Unwinder};

/// Beyond this many, those that no process has mapped are forgotten.
const MAX_KEPT: usize = 256;
const PROLOGUE_BYTES: usize = 48;

/// What tells a file from any other, and from itself after a rebuild.
pub fn stamp(path: &Path) -> Option<u64> {
    let about = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(FxBuildHasher.hash_one((about.dev(), about.ino(), about.len(), about.mtime(), about.mtime_nsec())))
}

pub struct Binary {
    /// Never used for another.
    pub number: u32,
    /// The last part of its name in the process.
    pub name: String,
    pub path: PathBuf,
    pub stamp: u64,
    tables: OnceCell<Option<UnwindTables>>,
}

impl Binary {
    /// `None` if the file is gone, has changed, or is not ELF.
    pub fn tables(&self) -> Option<&UnwindTables> {
        let read = || UnwindTables::read(&self.path).filter(|_| stamp(&self.path) == Some(self.stamp));
        self.tables.get_or_init(read).as_ref()
    }
}

struct Section {
    addresses: Range<u64>,
    bytes: Rc<[u8]>,
}

struct Segment {
    offsets: Range<u64>,
    address: u64,
}

pub struct UnwindTables {
    pub unwinder: Unwinder<Rc<[u8]>>,
    file: File,
    segments: Vec<Segment>,
    eh_frame: Option<Section>,
    eh_frame_hdr: Option<Section>,
}

impl UnwindTables {
    fn read(path: &Path) -> Option<Self> {
        let reader = ReadCache::new(File::open(path).ok()?);
        let elf = object::File::parse(&reader).ok()?;
        let section = |name: &str| {
            let section = elf.section_by_name(name)?;
            let bytes: Rc<[u8]> = section.data().ok()?.into();
            Some(Section {
                addresses: section.address()..section.address().checked_add(section.size())?,
                bytes,
            })
        };
        let (eh_frame, eh_frame_hdr) = (section(".eh_frame"), section(".eh_frame_hdr"));
        let mut segments = Vec::new();
        for segment in elf.segments() {
            let (offset, size) = segment.file_range();
            segments.push(Segment { offsets: offset..offset.checked_add(size)?, address: segment.address() });
        }
        let sections = ExplicitModuleSectionInfo {
            eh_frame_svma: eh_frame.as_ref().map(|section| section.addresses.clone()),
            eh_frame: eh_frame.as_ref().map(|section| section.bytes.clone()),
            eh_frame_hdr_svma: eh_frame_hdr.as_ref().map(|section| section.addresses.clone()),
            eh_frame_hdr: eh_frame_hdr.as_ref().map(|section| section.bytes.clone()),
            base_svma: 0,
            text_svma: None,
            text: None,
            stubs_svma: None,
            stub_helper_svma: None,
            got_svma: None,
            unwind_info: None,
            debug_frame: None,
            text_segment_svma: None,
            text_segment: None,
        };
        let mut unwinder = Unwinder::new();
        unwinder.add_module(Module::new(String::new(), 0..u64::MAX, 0, sections));
        Some(Self { unwinder, file: reader.into_inner(), segments, eh_frame, eh_frame_hdr })
    }

    /// The address that the byte at this offset in the file was linked at.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| segment.offsets.contains(&offset))?;
        segment.address.checked_add(offset - segment.offsets.start)
    }

    /// Where the function starts that has this address. The tables know that even of a stripped file.
    pub fn function_start(&self, address: u64) -> Option<u64> {
        let (frames, index) = (self.eh_frame.as_ref()?, self.eh_frame_hdr.as_ref()?);
        let bases = BaseAddresses::default()
            .set_eh_frame(frames.addresses.start)
            .set_eh_frame_hdr(index.addresses.start);
        let index = EhFrameHdr::new(&index.bytes, LittleEndian).parse(&bases, 8).ok()?;
        let frames = EhFrame::new(&frames.bytes, LittleEndian);
        let entry =
            index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset).ok()?;
        Some(entry.initial_address())
    }

    fn code<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let segment = self.segments.iter().rfind(|segment| segment.address <= address)?;
        let mut code = [0; N];
        self.file
            .read_exact_at(&mut code, segment.offsets.start.checked_add(address - segment.address)?)
            .ok()?;
        Some(code)
    }

    /// The function that is called just before this return address, if the call is a direct one.
    pub fn called_before(&self, address: u64) -> Option<u64> {
        address.checked_add_signed(cpu::call_distance(&self.code::<8>(address.checked_sub(8)?)?)?)
    }

    /// See [`cpu::frame_size`]. `address` is any in the function.
    pub fn frame_size(&self, address: u64) -> Option<u64> {
        let start = self.function_start(address)?;
        let code = self.code::<PROLOGUE_BYTES>(start)?;
        Some(cpu::frame_size(&code[..PROLOGUE_BYTES.min((address - start) as usize + 1)]))
    }
}

/// A copy of the code that the kernel maps into every process, as a file that this process and its forks can open.
pub struct Vdso(File);

impl Vdso {
    pub fn copy() -> io::Result<Self> {
        let mut file = File::from(memfd_create("vdso", MemfdFlags::CLOEXEC)?);
        let maps = fs::read("/proc/self/maps")?;
        if let Some(line) = MapsLine::all(&maps).find(|line| line.path == b"[vdso]") {
            let mut image = vec![0; (line.addresses.end - line.addresses.start) as usize];
            if File::open("/proc/self/mem")
                .and_then(|own| own.read_exact_at(&mut image, line.addresses.start))
                .is_ok()
            {
                file.write_all(&image)?;
            }
        }
        Ok(Self(file))
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// A mapping of code, as `/proc/PID/maps` or a perf event gives it.
pub struct MapsLine<'a> {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub path: &'a [u8],
}

impl<'a> MapsLine<'a> {
    /// Those in the text of `/proc/PID/maps`.
    pub fn all(maps: &'a [u8]) -> impl Iterator<Item = Self> {
        maps.split(|&byte| byte == b'\n').filter_map(Self::parse)
    }

    fn parse(line: &'a [u8]) -> Option<Self> {
        let hex = |digits: &[u8]| u64::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok();
        let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
        let [addresses, [_, _, b'x', _], offset, _, _, ref rest @ ..] = fields[..] else { return None };
        let mut ends = addresses.split(|&byte| byte == b'-');
        let addresses = hex(ends.next()?)?..hex(ends.next()?)?;
        Some(Self {
            addresses,
            offset: hex(offset)?,
            path: rest.first().map_or(b"", |path| path.trim_ascii_start()),
        })
    }
}

/// Every binary that is mapped, by its stamp.
pub struct Binaries {
    by_stamp: FxHashMap<u64, Rc<Binary>>,
    count: u32,
    vdso: Vdso,
}

impl Binaries {
    pub fn new(vdso: Vdso) -> Self {
        Self { by_stamp: FxHashMap::default(), count: 0, vdso }
    }

    /// The file that the process `pid` knows by this name.
    pub fn find(&mut self, pid: u32, name: &Path) -> Rc<Binary> {
        let mut path = if name == Path::new("[vdso]") { self.vdso.path() } else { name.into() };
        // In a container, the name may mean another file than it does here.
        let in_its_root =
            Path::new(&format!("/proc/{pid}/root")).join(name.strip_prefix("/").unwrap_or(name));
        let mut file_stamp = stamp(&path);
        if let Some(its_own) = stamp(&in_its_root).filter(|&its_own| Some(its_own) != file_stamp) {
            (path, file_stamp) = (in_its_root, Some(its_own));
        }
        let stamp = file_stamp.unwrap_or_else(|| FxBuildHasher.hash_one(name));
        if self.by_stamp.len() >= MAX_KEPT && !self.by_stamp.contains_key(&stamp) {
            self.by_stamp.retain(|_, binary| Rc::strong_count(binary) > 1);
        }
        let binary = self.by_stamp.entry(stamp).or_insert_with(|| {
            self.count += 1;
            let name = name.file_name().unwrap_or_default().to_string_lossy().into_owned();
            Rc::new(Binary { number: self.count, name, path, stamp, tables: OnceCell::new() })
        });
        Rc::clone(binary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_is_taken_from_the_maps() {
        let maps =
            b"1000-2000 r--p 00000000 fe:00 7      /bin/a b\n2000-5000 r-xp 00001000 fe:00 7      /bin/a b\n\
                     7000-8000 rwxp 00000000 00:00 0 \n";
        let found: Vec<_> =
            MapsLine::all(maps).map(|line| (line.addresses, line.offset, line.path)).collect();
        assert_eq!(found, [(0x2000..0x5000, 0x1000, &b"/bin/a b"[..]), (0x7000..0x8000, 0, b"")]);
    }
}
