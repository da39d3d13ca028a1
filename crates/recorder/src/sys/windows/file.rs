//! Open files.
//!
//! Each is opened with full sharing, so that it can be read while it is being written. A part
//! that is to be mapped is first filled with zeros by a write, and from then on is changed only through its mapping.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};

use rangemark_format::WINDOWS_LOCK_OFFSET;
use windows_sys::Win32::Foundation::{
    CloseHandle, DUPLICATE_SAME_ACCESS, DuplicateHandle, ERROR_HANDLE_EOF, GENERIC_READ, GENERIC_WRITE,
    HANDLE, INVALID_HANDLE_VALUE,
};
use windows_sys::Win32::Storage::FileSystem::{self as files, FILE_ATTRIBUTE_TAG_INFO};
use windows_sys::Win32::System::Console::{GetConsoleMode, GetStdHandle, STD_ERROR_HANDLE, WriteConsoleW};
use windows_sys::Win32::System::IO::{DeviceIoControl, OVERLAPPED, OVERLAPPED_0, OVERLAPPED_0_0};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::error::{BlockedSignals, check, last_code, last_error};
use super::memory::Mapping;
use super::text::{WidePath, to_wide};
use crate::sys::types::{DiskSpace, FileId, FileKind, FileStatus, OpenMode, OsError, OsErrorKind, OsResult};

/// `FILE_FS_SIZE_INFORMATION`.
#[derive(Default)]
#[repr(C)]
struct VolumeSize {
    clusters: u64,
    available_clusters: u64,
    sectors_per_cluster: u32,
    sector_bytes: u32,
}

/// `FILE_ALL_INFORMATION`, with no room for the name.
#[derive(Default)]
#[repr(C)]
struct AboutFile {
    times: [u64; 4],
    attributes: u32,
    allocated_bytes: u64,
    size: u64,
    links: u32,
    index: u64,
    rest: [u64; 4],
}

#[link(name = "ntdll", kind = "raw-dylib")]
unsafe extern "system" {
    fn NtQueryInformationFile(
        file: HANDLE,
        status: &mut [usize; 2],
        answer: &mut AboutFile,
        size: u32,
        question: u32,
    ) -> u32;
    fn NtQueryVolumeInformationFile(
        file: HANDLE,
        status: &mut [usize; 2],
        answer: *mut c_void,
        size: u32,
        question: u32,
    ) -> i32;
}

/// A handle, of which only 32 bits are significant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Fd(pub i32);

impl Fd {
    pub const STDERR: Self = Self(STD_ERROR_HANDLE as i32);
    pub const NONE: Self = Self(0);

    fn handle(self) -> HANDLE {
        if self != Self::STDERR {
            return self.0 as isize as HANDLE;
        }
        // SAFETY: the function has no preconditions.
        unsafe { GetStdHandle(STD_ERROR_HANDLE) }
    }

    /// The id leaves out the volume. To ask for that is a second call, and Wine may hang or crash if an exit interrupts it.
    pub fn status(self) -> OsResult<FileStatus> {
        const ALL_INFORMATION: u32 = 18;
        const FIRST_ERROR: u32 = 0xc000_0000;
        let (mut found, size) = (AboutFile::default(), size_of::<AboutFile>() as u32);
        // SAFETY: the call writes at most `size` bytes, and is done when it returns, as the handle is synchronous.
        let result =
            unsafe { NtQueryInformationFile(self.handle(), &mut [0; 2], &mut found, size, ALL_INFORMATION) };
        // That the name does not fit is only a warning.
        if result >= FIRST_ERROR {
            return Err(OsError::new("stat", OsErrorKind::InputOutput));
        }
        let kind = if found.attributes & files::FILE_ATTRIBUTE_REPARSE_POINT != 0 && self.is_link() {
            FileKind::Other
        } else if found.attributes & files::FILE_ATTRIBUTE_DIRECTORY != 0 {
            FileKind::Folder
        } else {
            FileKind::Regular
        };
        let (id, size) = (FileId { device: 0, inode: found.index }, found.size);
        Ok(FileStatus { id, kind, size, used_bytes: size, links: found.links.into(), owner: 0 })
    }

    /// A reparse point may also be an ordinary file or folder, as those of OneDrive are.
    fn is_link(self) -> bool {
        const NAME_SURROGATE: u32 = 1 << 29;
        let mut found = FILE_ATTRIBUTE_TAG_INFO::default();
        let (place, size) = ((&raw mut found).cast(), size_of_val(&found) as u32);
        // SAFETY: the call writes at most `size` bytes.
        unsafe {
            files::GetFileInformationByHandleEx(self.handle(), files::FileAttributeTagInfo, place, size)
        };
        found.ReparseTag & NAME_SURROGATE != 0
    }

    /// A console or a pipe has no id, and is known by its handle. So is a file that may only be written.
    pub fn id(self) -> Option<FileId> {
        // SAFETY: any handle may be asked about.
        let kind = unsafe { files::GetFileType(self.handle()) };
        let by_handle = FileId { device: kind.into(), inode: self.handle() as u64 };
        match kind {
            files::FILE_TYPE_UNKNOWN => None,
            files::FILE_TYPE_DISK => Some(self.status().map_or(by_handle, |status| status.id)),
            _ => Some(by_handle),
        }
    }

    pub fn id_and_links(self) -> OsResult<(FileId, u64)> {
        let status = self.status()?;
        Ok((status.id, status.links))
    }

    pub fn disk_space(self) -> DiskSpace {
        const SIZE_INFORMATION: u32 = 3;
        let mut found = VolumeSize::default();
        let (place, size) = ((&raw mut found).cast(), size_of_val(&found) as u32);
        // SAFETY: the call writes at most `size` bytes, and is done when it returns, as the handle is synchronous.
        unsafe { NtQueryVolumeInformationFile(self.handle(), &mut [0; 2], place, size, SIZE_INFORMATION) };
        let cluster_bytes = u64::from(found.sectors_per_cluster) * u64::from(found.sector_bytes);
        DiskSpace {
            bytes: found.clusters.saturating_mul(cluster_bytes),
            free_bytes: found.available_clusters.saturating_mul(cluster_bytes),
            ..DiskSpace::default()
        }
    }

    pub fn close(self) {
        // SAFETY: the call touches no memory.
        unsafe { CloseHandle(self.handle()) };
    }

    /// No handle is in a program's way, so it stays as it is.
    pub fn duplicate_from(self, _least: i32) -> OsResult<Self> {
        Ok(self)
    }

    pub fn read_at(self, into: &mut [u8], offset: u64) -> OsResult<&mut [u8]> {
        let mut read = 0;
        let mut place = at(offset);
        // SAFETY: the call writes at most the slice's length, and is done when it returns.
        let result = unsafe {
            files::ReadFile(self.handle(), into.as_mut_ptr(), into.len() as u32, &mut read, &mut place)
        };
        if result == 0 && last_code() != ERROR_HANDLE_EOF {
            return Err(last_error("ReadFile"));
        }
        Ok(&mut into[..read as usize])
    }

    /// Windows cannot ask whether a pipe is ready, so this waits for one that is full.
    pub fn write_if_ready(self, bytes: &[u8], _: &BlockedSignals) {
        let mut written = 0;
        // SAFETY: the place for the mode is live.
        if unsafe { GetConsoleMode(self.handle(), &mut 0) } == 0 {
            // SAFETY: the call reads at most the slice's length.
            unsafe {
                files::WriteFile(self.handle(), bytes.as_ptr(), bytes.len() as u32, &mut written, null_mut())
            };
            return;
        }
        // A console would read bytes in its own code page.
        let mut units = [0; 1024];
        let mut rest = bytes;
        while !rest.is_empty() {
            let part = rangemark_format::text::prefix(rest, units.len() - 1);
            let wide = to_wide(part, &mut units);
            // SAFETY: the call reads at most the slice's length.
            unsafe { WriteConsoleW(self.handle(), wide.as_ptr(), wide.len() as u32, &mut written, null()) };
            rest = &rest[part.len()..];
        }
    }

    pub fn write_all(self, bytes: &[u8], offset: u64) -> OsResult<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut written = 0;
        let mut place = at(offset);
        // SAFETY: the call reads at most the slice's length, and is done when it returns.
        let result = unsafe {
            files::WriteFile(self.handle(), bytes.as_ptr(), bytes.len() as u32, &mut written, &mut place)
        };
        check("WriteFile", result)?;
        if written as usize == bytes.len() {
            Ok(())
        } else {
            Err(OsError::new("WriteFile", OsErrorKind::NoSpace))
        }
    }

    pub fn map(self, offset: u64, size: usize) -> OsResult<Mapping> {
        Mapping::of_file(self.handle(), offset, size)
    }

    /// A lock keeps others from reading its bytes, so it is on one that no file reaches. A copy of the handle holds it,
    /// which is never closed and which no child inherits.
    pub fn lock_for_life(self) {
        // SAFETY: the function has no preconditions.
        let process = unsafe { GetCurrentProcess() };
        let mut copy = null_mut();
        // SAFETY: `copy` is live.
        unsafe { DuplicateHandle(process, self.handle(), process, &mut copy, 0, 0, DUPLICATE_SAME_ACCESS) };
        let flags = files::LOCKFILE_EXCLUSIVE_LOCK | files::LOCKFILE_FAIL_IMMEDIATELY;
        // SAFETY: the place is live, and the call is done when it returns.
        unsafe { files::LockFileEx(copy, flags, 0, 1, 0, &mut at(WINDOWS_LOCK_OFFSET)) };
    }

    /// It is for guests, which need a fork or an inherited descriptor.
    pub fn lock_byte(self, _offset: u64) {}
}

fn at(offset: u64) -> OVERLAPPED {
    let offset = OVERLAPPED_0_0 { Offset: offset as u32, OffsetHigh: (offset >> 32) as u32 };
    OVERLAPPED { Anonymous: OVERLAPPED_0 { Anonymous: offset }, ..OVERLAPPED::default() }
}

pub(crate) fn drop_inherited_lock() {}

/// A file that was just opened, and is closed when this is dropped.
pub(crate) struct OpenFile {
    pub fd: Fd,
}

impl OpenFile {
    /// It never follows a link in the last part of the path.
    pub fn open(path: &CStr, mode: OpenMode) -> OsResult<Self> {
        let (access, creation) = match mode {
            OpenMode::Read => (GENERIC_READ, files::OPEN_EXISTING),
            OpenMode::ReadWrite => (GENERIC_READ | GENERIC_WRITE, files::OPEN_EXISTING),
            OpenMode::Create => (GENERIC_READ | GENERIC_WRITE, files::OPEN_ALWAYS),
            OpenMode::CreateNew => (GENERIC_READ | GENERIC_WRITE, files::CREATE_NEW),
        };
        let file = Self::with(path, access, creation, files::FILE_FLAG_OPEN_REPARSE_POINT)?;
        if matches!(mode, OpenMode::CreateNew) {
            // Otherwise the first write after a flight recorder's ring would wait for NTFS to fill all that with zeros.
            const FSCTL_SET_SPARSE: u32 = 0x900C4;
            // SAFETY: the request has no data, and the place for its length is live.
            unsafe {
                DeviceIoControl(
                    file.fd.handle(),
                    FSCTL_SET_SPARSE,
                    null(),
                    0,
                    null_mut(),
                    0,
                    &mut 0,
                    null_mut(),
                )
            };
        }
        Ok(file)
    }

    pub(super) fn with(path: &CStr, access: u32, creation: u32, flags: u32) -> OsResult<Self> {
        let path = WidePath::new(path.to_bytes())?;
        let sharing = files::FILE_SHARE_READ | files::FILE_SHARE_WRITE | files::FILE_SHARE_DELETE;
        // SAFETY: the path ends with a zero.
        let handle = unsafe {
            files::CreateFileW(path.as_ptr(), access, sharing, null(), creation, flags, null_mut())
        };
        if handle == INVALID_HANDLE_VALUE {
            return Err(last_error("open"));
        }
        Ok(Self { fd: Fd(handle as i32) })
    }

    pub fn leak(self) -> Fd {
        std::mem::ManuallyDrop::new(self).fd
    }
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        self.fd.close();
    }
}
