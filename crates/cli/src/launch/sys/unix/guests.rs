//! A file for the processes of a job that give up root, and so may not create their own.
//!
//! The program inherits its descriptor, and a variable says which that is. The folder stays closed to other users.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use rangemark_format::header::{self, Header};
use rangemark_recorder::{GUEST_FILE_VARIABLE, limits};
use rustix::io::{FdFlags, fcntl_dupfd_cloexec, fcntl_setfd};

use crate::launch::options::inherited_settings;
use crate::launch::variable::Variable;

/// Out of the way of the numbers that shells and `LISTEN_FDS` use, and next to the recorder's own.
const DESCRIPTOR: i32 = 62;

pub struct GuestFile {
    path: PathBuf,
    file: File,
}

impl GuestFile {
    /// Only root can become another user, so nobody else's programs get an extra descriptor.
    pub fn is_wanted() -> bool {
        rustix::process::geteuid().is_root() && rangemark_recorder::env(GUEST_FILE_VARIABLE) != Some(b"off")
    }

    /// Creates it, and gives the variable that leads to it.
    pub fn create(path: PathBuf, keep_last: Option<u64>) -> io::Result<(Self, Variable)> {
        let system = rustix::system::uname();
        let about = Header {
            flags: header::FLAG_GUESTS_ONLY,
            ring_size: keep_last.or(inherited_settings().keep_last).map_or(0, limits::ring_size),
            host: system.nodename().to_bytes(),
            ..Header::default()
        };
        let file = match initialise(File::create_new(&path)?, &about) {
            Ok(file) => file,
            Err(error) => {
                let _ = fs::remove_file(&path);
                return Err(error);
            }
        };
        let status = file.metadata()?;
        let value = format!("{}:{}:{}", file.as_raw_fd(), status.dev(), status.ino());
        let name = GUEST_FILE_VARIABLE.to_str().unwrap_or_default();
        Ok((Self { path, file }, Variable::Set(name, value.into())))
    }

    /// Removes the file, unless a guest has come.
    pub fn remove_if_unused(self) {
        let mut guests = [0; 8];
        if self.file.read_exact_at(&mut guests, header::GUESTS as u64).is_ok() && guests == [0; 8] {
            let _ = fs::remove_file(self.path);
        }
    }
}

/// Writes the header, and moves the file to a descriptor that the program inherits.
fn initialise(mut file: File, about: &Header<'_>) -> io::Result<File> {
    file.write_all(&about.encode())?;
    let copy = fcntl_dupfd_cloexec(&file, DESCRIPTOR)?;
    fcntl_setfd(&copy, FdFlags::empty())?;
    Ok(copy.into())
}
