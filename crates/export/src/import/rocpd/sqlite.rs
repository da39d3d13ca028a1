//! Opening a user's SQLite database without writing to it or to its folder.
//!
//! A read-only connection is not enough: it makes `-wal` and `-shm` files beside a database in WAL mode, and it
//! cannot roll back the journal of a writer that was killed. So a plain database is opened as immutable, which
//! touches nothing and ignores journals. One that has a journal, or is gzipped, is copied and opened elsewhere.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use crate::import::{decode, files};

pub struct InputDatabase {
    pub connection: Connection,
    /// It has a rollback journal, so its last transaction may have been undone.
    pub was_interrupted: bool,
    /// Holds the copy, and is dropped after the connection.
    _folder: TempDir,
}

/// `scratch` is a folder with room for a copy.
pub fn open(path: &Path, scratch: &Path) -> Result<InputDatabase> {
    let mut path = path.canonicalize()?;
    let folder = tempfile::tempdir_in(scratch)?;
    let log = journal(&path, "-wal");
    let rollback = journal(&path, "-journal");
    let connection = if log.is_some() || rollback.is_some() || decode::is_gzip(&path)? {
        let copy = folder.path().canonicalize()?.join("db");
        for (from, name) in [(Some(&path), "db"), (log.as_ref(), "db-wal"), (rollback.as_ref(), "db-journal")]
        {
            if let Some(from) = from {
                io::copy(&mut decode::bytes(from)?, &mut File::create(copy.with_file_name(name))?)?;
            }
        }
        path = copy;
        Connection::open(&path)?
    } else {
        open_immutable(&path)?
    };
    // SQLite notices missing pages, but takes the missing end of the last one for zeros.
    let page_bytes: u32 = connection.query_row("SELECT * FROM pragma_page_size", [], |row| row.get(0))?;
    ensure!(fs::metadata(path)?.len() % u64::from(page_bytes) == 0, "the database is cut off or damaged");
    Ok(InputDatabase { connection, was_interrupted: rollback.is_some(), _folder: folder })
}

fn open_immutable(path: &Path) -> rusqlite::Result<Connection> {
    let escaped: String =
        path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02X}")).collect();
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)
}

/// The database's journal with this ending, unless it is missing or empty. `gzip -r` compresses that too.
fn journal(database: &Path, ending: &str) -> Option<PathBuf> {
    for compression in ["", ".gz"] {
        let mut path = files::without_gz(database).into_os_string();
        path.push(ending);
        path.push(compression);
        if fs::metadata(&path).is_ok_and(|metadata| metadata.len() > 0) {
            return Some(path.into());
        }
    }
    None
}
