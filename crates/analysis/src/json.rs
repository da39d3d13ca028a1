//! What the JSON documents share.

use std::io::{self, Write};

use rangemark_trace::Site;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

/// An object's fields, in order. One that does not apply is absent.
pub type JsonFields = Map<String, Value>;

/// The fields of an object that are not null.
pub(crate) fn without_nulls(object: Value) -> JsonFields {
    let Value::Object(mut fields) = object else { return JsonFields::new() };
    fields.retain(|_, value| !value.is_null());
    fields
}

/// Where an annotation stands, as far as that is known.
pub(crate) fn site_fields(site: Option<&Site>) -> JsonFields {
    let Some(site) = site else { return JsonFields::new() };
    without_nulls(json!({ "module": site.module(), "file": site.file(), "line": site.line() }))
}

/// An array whose elements are made one at a time, as they are written, so that it is never in memory.
pub(crate) struct Streamed<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Streamed<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Writes an indented document and a newline.
pub(crate) fn write_document(document: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, document)?;
    writeln!(out)
}

/// NaN and the infinities become text.
pub(crate) fn json_value(value: &rangemark_trace::Value) -> Value {
    use rangemark_trace::Value::{Bool, Float, Int, Text, Uint};
    match *value {
        Int(number) => number.into(),
        Uint(number) => number.into(),
        Float(number) if number.is_finite() => number.into(),
        Bool(truth) => truth.into(),
        Float(_) | Text(_) => value.to_string().into(),
    }
}
