//! The cells of a query's row, taken from left to right. An error names the column.

use anyhow::{Context, Result, bail};
use rangemark_format::device::Dim3;
use rusqlite::Row;
use rusqlite::types::ValueRef;

use crate::rocprof::records::Axes;

pub struct ColumnCursor<'a> {
    row: &'a Row<'a>,
    taken: usize,
}

impl<'a> ColumnCursor<'a> {
    pub fn new(row: &'a Row<'a>) -> Self {
        Self { row, taken: 0 }
    }

    fn take(&mut self) -> ValueRef<'a> {
        self.taken += 1;
        self.row.get_ref(self.taken - 1).unwrap_or(ValueRef::Null)
    }

    /// That of the column last taken.
    fn title(&self) -> &str {
        self.row.as_ref().column_name(self.taken - 1).unwrap_or_default()
    }

    pub fn optional<T: TryFrom<i64>>(&mut self) -> Result<Option<T>> {
        match self.take() {
            ValueRef::Null => Ok(None),
            ValueRef::Integer(number) => match T::try_from(number) {
                Ok(number) => Ok(Some(number)),
                Err(_) => bail!("{} cannot be {number}", self.title()),
            },
            _ => bail!("{} is not a whole number", self.title()),
        }
    }

    pub fn required<T: TryFrom<i64>>(&mut self) -> Result<T> {
        self.optional()?.with_context(|| format!("{} is empty", self.title()))
    }

    /// Three columns.
    pub fn sizes(&mut self) -> Result<Option<Dim3>> {
        Ok(Axes { x: self.optional()?, y: self.optional()?, z: self.optional()? }.sizes())
    }

    /// A text that need not be UTF-8.
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        match self.take() {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn text(&mut self) -> String {
        String::from_utf8_lossy(self.bytes().unwrap_or_default()).into()
    }
}
