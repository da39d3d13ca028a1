//! The fields of a span or an event, kept until they can be arguments.

use std::fmt::{Debug, Write};

use tracing_core::field::{Field, Visit};

use crate::engine;
use crate::value::{Raw, ToRaw};

#[derive(Default)]
pub struct SpanFields(Vec<(&'static str, StoredValue)>);

enum StoredValue {
    Number(Raw<'static>),
    Text(String),
}

impl SpanFields {
    pub fn arguments(&self) -> Vec<engine::Argument<'_>> {
        self.0.iter().map(|(key, value)| engine::foreign_argument(key, value.to_raw())).collect()
    }

    /// Takes in newer values.
    pub fn update(&mut self, newer: Self) {
        for (key, value) in newer.0 {
            self.set(key, value);
        }
    }

    /// Removes a field, and gives its text if it is text.
    pub fn take_text(&mut self, key: &str) -> Option<String> {
        match self.take(key)? {
            StoredValue::Text(text) => Some(text),
            StoredValue::Number(_) => None,
        }
    }

    /// Removes a field, and gives its number if it is an unsigned one.
    pub fn take_unsigned(&mut self, key: &str) -> Option<u64> {
        match self.take(key)? {
            StoredValue::Number(Raw::Unsigned(number)) => Some(number),
            _ => None,
        }
    }

    fn take(&mut self, key: &str) -> Option<StoredValue> {
        let index = self.0.iter().position(|(own, _)| *own == key)?;
        Some(self.0.remove(index).1)
    }

    fn set(&mut self, key: &'static str, value: StoredValue) {
        self.take(key);
        self.0.push((key, value));
    }
}

impl ToRaw for StoredValue {
    fn to_raw(&self) -> Raw<'_> {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) => text.to_raw(),
        }
    }
}

impl Visit for SpanFields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), StoredValue::Number(Raw::Unsigned(value)));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), StoredValue::Number(Raw::Signed(value)));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field.name(), StoredValue::Number(Raw::Float(value)));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), StoredValue::Number(Raw::Bool(value)));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), StoredValue::Text(value.to_owned()));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        // `format!` would panic if the value's `Debug` fails.
        let mut text = String::new();
        let _ = write!(text, "{value:?}");
        self.set(field.name(), StoredValue::Text(text));
    }
}
