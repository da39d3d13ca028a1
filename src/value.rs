//! The types that arguments and counters accept.

use std::borrow::Cow;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// A value as backends take it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Raw<'a> {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Bool(bool),
    Text(&'a [u8]),
}

/// Out of users' reach, which seals the two public traits.
pub trait ToRaw {
    fn to_raw(&self) -> Raw<'_>;
}

/// What an argument can be: a [`Number`], a `bool`, a string, a path or a `Duration` (kept as
/// nanoseconds), or a reference or smart pointer to one.
///
/// Format anything else. The expression is evaluated only when someone listens.
///
/// ```
/// let (path, shape) = (std::path::Path::new("in.csv"), [3, 4]);
/// rangemark::scope!("load", path = path, cached = false, shape = format!("{shape:?}"));
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be recorded as an argument",
    label = "not a number, `bool`, string, path or `Duration`",
    note = "record a part of it, or format it: `key = format!(\"{{value:?}}\")`"
)]
pub trait Value: ToRaw {}

/// What a counter can be: any integer or float type. A 128-bit value too large for 64 becomes a float.
///
/// ```
/// fn gauge(value: impl rangemark::Number) {
///     rangemark::counter("gauge", value);
/// }
/// gauge(-3_i8);
/// gauge(0.5_f32);
/// ```
pub trait Number: Value + Copy {}

macro_rules! values {
    ($($type:ty),+ => |$value:ident| $raw:expr) => {$(
        impl ToRaw for $type {
            #[inline]
            #[allow(clippy::unnecessary_cast, reason = "one conversion serves every width")]
            fn to_raw(&self) -> Raw<'_> {
                let $value = self;
                $raw
            }
        }
        #[diagnostic::do_not_recommend]
        impl Value for $type {}
    )+};
}

macro_rules! numbers {
    ($($type:ty),+ => |$value:ident| $raw:expr) => {
        values!($($type),+ => |$value| $raw);
        $(impl Number for $type {})+
    };
}

macro_rules! pointers {
    ($($type:ty $(where T: $bound:path)?),+) => {$(
        impl<T: ToRaw $(+ $bound)? + ?Sized> ToRaw for $type {
            #[inline]
            fn to_raw(&self) -> Raw<'_> {
                T::to_raw(self)
            }
        }
        #[diagnostic::do_not_recommend]
        impl<T: Value $(+ $bound)? + ?Sized> Value for $type {}
    )+};
}

numbers!(u8, u16, u32, u64, usize => |n| Raw::Unsigned(*n as u64));
numbers!(i8, i16, i32, i64, isize => |n| Raw::Signed(*n as i64));
numbers!(f32, f64 => |n| Raw::Float(*n as f64));
numbers!(u128 => |n| narrowed(*n));
numbers!(i128 => |n| match (i64::try_from(*n), u128::try_from(*n)) {
    (Ok(narrow), _) => Raw::Signed(narrow),
    (_, Ok(positive)) => narrowed(positive),
    _ => Raw::Float(*n as f64),
});
values!(bool => |flag| Raw::Bool(*flag));
values!(Duration => |duration| narrowed(duration.as_nanos()));
values!(str, String => |text| Raw::Text(text.as_bytes()));
values!(CStr, CString => |text| Raw::Text(text.to_bytes()));
values!(OsStr, OsString => |text| Raw::Text(text.as_encoded_bytes()));
values!(Path, PathBuf => |path| Raw::Text(path.as_os_str().as_encoded_bytes()));
pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>, Cow<'_, T> where T: ToOwned);

#[inline]
fn narrowed(number: u128) -> Raw<'static> {
    match u64::try_from(number) {
        Ok(narrow) => Raw::Unsigned(narrow),
        Err(_) => Raw::Float(number as f64),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_integers_stay_exact_while_they_fit() {
        assert_eq!(u128::from(u64::MAX).to_raw(), Raw::Unsigned(u64::MAX));
        assert_eq!(i128::from(u64::MAX).to_raw(), Raw::Unsigned(u64::MAX));
        assert_eq!(i128::from(i64::MIN).to_raw(), Raw::Signed(i64::MIN));
        assert_eq!((1_u128 << 64).to_raw(), Raw::Float(2_f64.powi(64)));
        assert_eq!((-1_i128 << 64).to_raw(), Raw::Float(-(2_f64.powi(64))));
    }
}
