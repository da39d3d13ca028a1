//! Metadata: an argument of the task or marker that it belongs to, or else a mark of its own.

use std::ffi::{c_char, c_int, c_void};

use rangemark_recorder::limits::TEXT_BYTES;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, Count, Lane, Value, guard};

use super::handles::{self, Domain, Id, StringHandle, domain_name};
use super::tasks;
use crate::open::{self, Space};

const TASK_SCOPE: c_int = 4;

/// `__itt_metadata_type`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Type(pub c_int);

impl Type {
    pub const U64: Self = Self(1);

    pub fn is_float(self) -> bool {
        matches!(self.0, 7 | 8)
    }
}

/// An element of an array; `None` for a null array or an unknown type.
///
/// # Safety
/// `data` must be null or hold that element.
pub unsafe fn number(kind: Type, data: *const c_void, index: usize) -> Option<Value<'static>> {
    macro_rules! read {
        ($variant:ident, $type:ty) => {
            // SAFETY: the caller's promise.
            Value::$variant(unsafe { data.cast::<$type>().add(index).read_unaligned() }.into())
        };
    }
    Some(match kind.0 {
        _ if data.is_null() => return None,
        1 => read!(Uint, u64),
        2 => read!(Int, i64),
        3 => read!(Uint, u32),
        4 => read!(Int, i32),
        5 => read!(Uint, u16),
        6 => read!(Int, i16),
        7 => read!(Float, f32),
        8 => read!(Float, f64),
        _ => return None,
    })
}

/// What metadata is for.
#[derive(Clone, Copy)]
enum Target {
    CurrentTask,
    /// The task, region, frame or marker with this id.
    Named(Id),
    Nothing,
}

impl Target {
    fn of_id(id: Id) -> Self {
        if id.is_none() { Self::CurrentTask } else { Self::Named(id) }
    }

    fn of_scope(scope: c_int) -> Self {
        if scope == TASK_SCOPE { Self::CurrentTask } else { Self::Nothing }
    }

    /// False if it is not there, or no longer.
    fn annotate(self, domain: Option<&Domain>, args: &[Arg<'_>]) -> bool {
        const SPACES: [Space; 4] = [Space::IttTask, Space::IttRegion, Space::IttFrame, Space::IttMarker];
        match self {
            Self::CurrentTask => recorder::annotate_lane(Lane::of(domain_name(domain)), args),
            Self::Named(id) => {
                recorder::annotate_tagged(tasks::key(Space::IttTask, domain, id), args)
                    || SPACES.into_iter().any(|space| annotate(tasks::key(space, domain, id), args))
            }
            Self::Nothing => false,
        }
    }
}

fn add(domain: Option<&Domain>, target: Target, key: Option<&StringHandle>, value: Value<'_>) {
    let key = handles::text(key);
    if !target.annotate(domain, &[Arg::new(recorder::label(key), value)]) {
        let name = recorder::event_name(domain_name(domain), key);
        recorder::mark(name, &[Arg::new(recorder::label(b"value"), value)]);
    }
}

/// False if nothing with this key is open.
pub fn annotate(key: recorder::Key, args: &[Arg<'_>]) -> bool {
    open::state(key)
        .inspect(|&recorded| {
            if recorded {
                recorder::annotate_key(key, args)
            }
        })
        .is_some()
}

/// One number stays a number; several become text such as `[1, 2]`.
unsafe fn add_numbers(
    domain: Option<&Domain>,
    target: Target,
    key: Option<&StringHandle>,
    kind: Type,
    count: usize,
    data: *const c_void,
) {
    // SAFETY: ITT passes `count` elements.
    let mut numbers = (0..count).map_while(|index| unsafe { number(kind, data, index) });
    match (count, numbers.next()) {
        (0, _) => {}
        (_, None) => recorder::count(Count::UnknownId),
        (1, Some(only)) => add(domain, target, key, only),
        (_, Some(first)) => {
            let mut list = Text::<{ TEXT_BYTES + 8 }>::new();
            for (number, before) in [(first, "[")].into_iter().chain(numbers.map(|number| (number, ", "))) {
                match number {
                    _ if list.is_cut() => break,
                    Value::Int(number) => list.print(format_args!("{before}{number}")),
                    Value::Uint(number) => list.print(format_args!("{before}{number}")),
                    Value::Float(number) => list.print(format_args!("{before}{number}")),
                    _ => {}
                }
            }
            list.push(b"]");
            add(domain, target, key, Value::Text(list.as_bytes()));
        }
    }
}

pub unsafe extern "C" fn metadata_add(
    domain: Option<&Domain>,
    id: Id,
    key: Option<&StringHandle>,
    kind: Type,
    count: usize,
    data: *const c_void,
) {
    // SAFETY: the same arguments.
    guard(|| unsafe { add_numbers(domain, Target::of_id(id), key, kind, count, data) });
}

pub unsafe extern "C" fn metadata_add_with_scope(
    domain: Option<&Domain>,
    scope: c_int,
    key: Option<&StringHandle>,
    kind: Type,
    count: usize,
    data: *const c_void,
) {
    // SAFETY: the same arguments.
    guard(|| unsafe { add_numbers(domain, Target::of_scope(scope), key, kind, count, data) });
}

pub unsafe extern "C" fn metadata_str_add(
    domain: Option<&Domain>,
    id: Id,
    key: Option<&StringHandle>,
    text: *const c_char,
    length: usize,
) {
    guard(|| {
        // SAFETY: ITT passes null or that many bytes.
        add(domain, Target::of_id(id), key, Value::Text(unsafe { super::control::counted(text, length) }));
    });
}

pub unsafe extern "C" fn metadata_str_add_with_scope(
    domain: Option<&Domain>,
    scope: c_int,
    key: Option<&StringHandle>,
    text: *const c_char,
    length: usize,
) {
    guard(|| {
        // SAFETY: ITT passes null or that many bytes.
        add(
            domain,
            Target::of_scope(scope),
            key,
            Value::Text(unsafe { super::control::counted(text, length) }),
        );
    })
}
