//! From Python's values to names and arguments.
//!
//! Types are checked whether tracing is on or off, so that switching it on never makes a program raise. A value is
//! converted only if it is to be recorded. Anything but a plain built-in value goes through [`hooks`].

use rangemark_recorder::{self as recorder, Arg, Value};

use crate::class::Call;
use crate::hooks;
use crate::object::{Builtin, Object, PyResult};

/// The keyword arguments of a call, which may outlive it.
#[derive(Default)]
pub struct Arguments {
    /// Their texts are not really static, but lie in `texts`.
    list: Vec<Arg<'static>>,
    texts: Vec<Object>,
}

impl Arguments {
    /// For a call that has been [checked](check).
    #[inline(always)]
    pub fn of(call: &Call<'_>) -> PyResult<Self> {
        let mut arguments = Self::default();
        let Some(keys) = call.keys else { return Ok(arguments) };
        arguments.list = Vec::with_capacity(call.values.len());
        for (index, value) in call.values.iter().enumerate() {
            let key = with_text(&keys.tuple_item(index)?, recorder::label)?;
            let value = match number(value) {
                Some(number) => number,
                None => arguments.keep(value)?,
            };
            arguments.list.push(Arg::new(key, value));
        }
        Ok(arguments)
    }

    #[inline(never)]
    #[allow(unsafe_code)]
    fn keep(&mut self, value: &Object) -> PyResult<Value<'static>> {
        let builtin = if value.text().is_some() { value.clone() } else { to_builtin(value)? };
        let Some(text) = builtin.text() else { return Ok(number(&builtin).unwrap_or(Value::Text(b""))) };
        // SAFETY: the bytes stay where they are while `texts` holds their object, and `get` ties them to `self`.
        let text = unsafe { &*std::ptr::from_ref(text) };
        self.texts.push(builtin);
        Ok(Value::Text(text))
    }

    #[inline(always)]
    pub fn get(&self) -> &[Arg<'_>] {
        &self.list
    }
}

/// Calls `then` with the text of a name. It raises if that is no `str`.
#[inline(always)]
pub fn with_text<T>(name: &Object, then: impl FnOnce(&[u8]) -> T) -> PyResult<T> {
    let encoded;
    let text = match (name.builtin(), name.text()) {
        (Some(Builtin::Str), Some(text)) => text,
        _ => {
            encoded = hooks::call(c"name", &[name])?;
            encoded.text().unwrap_or_default()
        }
    };
    Ok(then(text))
}

/// Raises if the name or an argument could not be recorded.
#[inline(always)]
pub fn check(name: Option<&Object>, call: &Call<'_>) -> PyResult<()> {
    if let Some(name) = name {
        if !matches!(name.builtin(), Some(Builtin::Str)) {
            hooks::call(c"name", &[name])?;
        }
    }
    for (index, value) in call.values.iter().enumerate() {
        if let (None, Some(keys)) = (value.builtin(), call.keys) {
            hooks::call(c"check_argument", &[&keys.tuple_item(index)?, value])?;
        }
    }
    Ok(())
}

pub fn check_number(value: &Object) -> PyResult<()> {
    if !matches!(value.builtin(), Some(Builtin::Int | Builtin::Float)) {
        hooks::call(c"check_number", &[value])?;
    }
    Ok(())
}

/// A counter's value, which has been checked. `None` if it turns out to be no single number.
pub fn counted(value: &Object) -> PyResult<Option<Value<'static>>> {
    let number = match number(value) {
        None => number(&to_builtin(value)?),
        found => found,
    };
    Ok(match number {
        Some(Value::Bool(truth)) => Some(Value::Int(truth.into())),
        other => other,
    })
}

/// It raises only what is no `Exception`, such as `KeyboardInterrupt`.
fn to_builtin(value: &Object) -> PyResult {
    hooks::call(c"value", &[value])
}

#[inline(always)]
fn number(value: &Object) -> Option<Value<'static>> {
    match value.builtin()? {
        Builtin::Bool(truth) => Some(Value::Bool(truth)),
        Builtin::Int => match value.to_i64() {
            Some(number) => Some(Value::Int(number)),
            None => value.to_u64().map(Value::Uint),
        },
        Builtin::Float => value.to_f64().map(Value::Float),
        Builtin::Str | Builtin::Bytes => None,
    }
}
