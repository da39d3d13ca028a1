//! The markers' texts in rocprofv3's JSON, by correlation id.
//!
//! The file has an entry for every marker, in no order, so they wait in a temporary SQLite database. That stays
//! in memory while it is small, and moves to an unlinked file under `TMPDIR` when it is not.

use std::fmt;

use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};

use super::records::{Bytes, Message};

#[derive(Default)]
pub struct Messages(Option<Connection>);

impl Messages {
    pub fn get(&self, correlation: u64) -> rusqlite::Result<Option<Vec<u8>>> {
        let Some(store) = &self.0 else { return Ok(None) };
        let mut select = store.prepare_cached("SELECT text FROM message WHERE id = ?")?;
        select.query_row([correlation as i64], |row| row.get(0)).optional()
    }

    fn add(&mut self, Message { key, value: Bytes(text) }: Message) -> rusqlite::Result<()> {
        let store = match &self.0 {
            Some(store) => store,
            None => {
                let store = Connection::open("")?;
                store.execute_batch("CREATE TABLE message (id INTEGER PRIMARY KEY, text BLOB); BEGIN")?;
                self.0.insert(store)
            }
        };
        store.prepare_cached("REPLACE INTO message VALUES (?, ?)")?.execute((key as i64, text))?;
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Messages {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Messages {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an array of markers' texts")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut array: A) -> Result<Self, A::Error> {
        while let Some(message) = array.next_element()? {
            let failed = |error| de::Error::custom(format!("cannot keep markers' texts in TMPDIR: {error}"));
            self.add(message).map_err(failed)?;
        }
        Ok(self)
    }
}
