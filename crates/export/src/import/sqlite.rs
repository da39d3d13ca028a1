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

use super::{decode, files};

pub struct Database {
    pub connection: Connection,
    /// It has a rollback journal, so its last transaction may have been undone.
    pub was_interrupted: bool,
    /// Holds the copy, and is dropped after the connection.
    _folder: TempDir,
}

/// `scratch` is a folder with room for a copy.
pub fn open(path: &Path, scratch: &Path) -> Result<Database> {
    let (path, folder) = (path.canonicalize()?, tempfile::tempdir_in(scratch)?);
    let (log, journal) = (beside(&path, "-wal"), beside(&path, "-journal"));
    let was_interrupted = journal.is_some();
    let mut file = path.clone();
    let connection = if log.is_some() || journal.is_some() || decode::is_gzip(&path)? {
        file = folder.path().canonicalize()?.join("db");
        for (from, name) in [(Some(path), "db"), (log, "db-wal"), (journal, "db-journal")] {
            if let Some(from) = from {
                io::copy(&mut decode::bytes(&from)?, &mut File::create(folder.path().join(name))?)?;
            }
        }
        Connection::open(&file)?
    } else {
        let bytes = file.as_os_str().as_encoded_bytes();
        let escaped: String = bytes.iter().map(|byte| format!("%{byte:02X}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags)?
    };
    // SQLite notices missing pages, but takes the missing end of the last one for zeros.
    let page_bytes: u32 = connection.query_row("SELECT * FROM pragma_page_size", [], |row| row.get(0))?;
    ensure!(fs::metadata(file)?.len() % u64::from(page_bytes) == 0, "the database is cut off or damaged");
    Ok(Database { connection, was_interrupted, _folder: folder })
}

/// The database's journal with this ending, unless it is missing or empty. `gzip -r` compresses that too.
fn beside(database: &Path, ending: &str) -> Option<PathBuf> {
    let named = |last: &str| {
        let mut name = files::without_gz(database).into_os_string();
        name.extend([ending.as_ref(), std::ffi::OsStr::new(last)]);
        PathBuf::from(name)
    };
    [named(""), named(".gz")].into_iter().find(|path| fs::metadata(path).is_ok_and(|about| about.len() > 0))
}
