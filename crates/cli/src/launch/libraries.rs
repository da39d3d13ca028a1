//! The shared libraries that the command carries.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::sys;

/// The collector's file name.
pub const COLLECTOR: &str = env!("COLLECTOR_FILE");
/// That of the library which `rangemark.h` and the Fortran module look for.
pub const C_LIBRARY: &str = "librangemark_c.so";

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));
/// The name of the folder that they are unpacked into.
pub(super) const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "-", env!("LIBRARIES_HASH"));

/// The bytes of one of the libraries.
pub fn contents(name: &str) -> &'static [u8] {
    FILES.iter().find(|file| file.0 == name).expect("the command carries it").1
}

pub(super) fn write_all(folder: &Path) -> io::Result<()> {
    FILES.iter().try_for_each(|(name, bytes)| write_file(folder, name, bytes))
}

/// Replaces a missing or cut file in one step, since other ranks may be loading it. The folder's name has
/// a hash of the contents, so the length is check enough; comparing them would slow every start.
fn write_file(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let path = folder.join(name);
    let is_whole = || fs::metadata(&path).is_ok_and(|found| found.len() == bytes.len() as u64);
    if is_whole() {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    if let Some(executable) = sys::permissions(0o755) {
        file.as_file().set_permissions(executable)?;
    }
    file.as_file().sync_all()?;
    match file.persist(&path) {
        // Windows replaces no library that is loaded, as one that another launch has just written may be.
        Err(failure) if !is_whole() => Err(failure.error),
        _ => Ok(()),
    }
}
