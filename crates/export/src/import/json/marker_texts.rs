//! The markers' texts in rocprofv3's JSON, by correlation id.
//!
//! The file has an entry for every marker, in no order, so they wait in a temporary SQLite database. That stays
//! in memory while it is small, and moves to an unlinked file under `TMPDIR` when it is not.

use std::fmt;

use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_bytes::ByteBuf;

#[derive(Deserialize)]
struct MarkerText {
    key: u64,
    value: ByteBuf,
}

/// The database is made for the first text.
#[derive(Default)]
pub struct MarkerTexts(Option<Connection>);

impl MarkerTexts {
    pub fn get(&self, correlation: u64) -> rusqlite::Result<Option<Vec<u8>>> {
        let Some(database) = &self.0 else { return Ok(None) };
        let mut select = database.prepare_cached("SELECT text FROM message WHERE id = ?")?;
        select.query_row([correlation as i64], |row| row.get(0)).optional()
    }

    fn add(&mut self, MarkerText { key, value }: MarkerText) -> rusqlite::Result<()> {
        let database = match &self.0 {
            Some(database) => database,
            None => {
                let database = Connection::open("")?;
                database.execute_batch("CREATE TABLE message (id INTEGER PRIMARY KEY, text BLOB); BEGIN")?;
                self.0.insert(database)
            }
        };
        database
            .prepare_cached("REPLACE INTO message VALUES (?, ?)")?
            .execute((key as i64, value.as_slice()))?;
        Ok(())
    }
}

impl<'de> Deserialize<'de> for MarkerTexts {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for MarkerTexts {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an array of markers' texts")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Self, A::Error> {
        while let Some(text) = array.next_element()? {
            let failed = |error| de::Error::custom(format!("cannot keep markers' texts in TMPDIR: {error}"));
            self.add(text).map_err(failed)?;
        }
        Ok(self)
    }
}
