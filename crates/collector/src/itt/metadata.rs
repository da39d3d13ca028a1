//! Metadata: an argument of the task or marker that it belongs to, or else a mark of its own.

use std::ffi::{c_char, c_int, c_void};

use rangemark_recorder::limits::TEXT_BYTES;
use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Arg, Count, Value, guard};

use super::domains::{IttDomain, domain_name, lane};
use super::ids::IttId;
use super::string_handles::{StringHandle, handle_text};
use super::values::{MetadataType, counted_text};
use crate::open_ids::{self, IdSpace};

/// `__itt_scope_task`.
const TASK_SCOPE: c_int = 4;

#[derive(Clone, Copy)]
pub(super) enum MetadataOwner {
    CurrentTask,
    /// The task, region, frame or marker with this id.
    WithId(IttId),
    Nothing,
}

impl MetadataOwner {
    pub(super) fn of_id(id: IttId) -> Self {
        if id.is_none() { Self::CurrentTask } else { Self::WithId(id) }
    }

    pub(super) fn of_scope(scope: c_int) -> Self {
        if scope == TASK_SCOPE { Self::CurrentTask } else { Self::Nothing }
    }

    /// False if the owner is not open.
    fn annotate(self, domain: Option<&IttDomain>, args: &[Arg<'_>]) -> bool {
        const SPACES: [IdSpace; 4] =
            [IdSpace::IttTask, IdSpace::IttRegion, IdSpace::IttFrame, IdSpace::IttMarker];
        match self {
            Self::CurrentTask => recorder::annotate_lane(lane(domain), args),
            Self::WithId(id) => {
                recorder::annotate_tagged(id.key(IdSpace::IttTask, domain), args)
                    || SPACES.into_iter().any(|space| open_ids::annotate(id.key(space, domain), args))
            }
            Self::Nothing => false,
        }
    }

    pub(super) fn add(self, domain: Option<&IttDomain>, key: Option<&StringHandle>, value: Value<'_>) {
        let key = handle_text(key);
        if !self.annotate(domain, &[Arg::new(recorder::label(key), value)]) {
            let name = recorder::event_name(domain_name(domain), key);
            recorder::mark(name, &[Arg::new(recorder::label(b"value"), value)]);
        }
    }
}

/// Calls `add` with an array as one value: a single number stays a number, and several become text such as `[1, 2]`.
///
/// # Safety
/// `array` must be null or hold `count` numbers of this type.
unsafe fn with_array(kind: MetadataType, count: usize, array: *const c_void, add: impl FnOnce(Value<'_>)) {
    if count == 0 {
        return;
    }
    // SAFETY: `count` is not 0, so there is a first element.
    let Some(first) = (unsafe { kind.read(array, 0) }) else { return recorder::count(Count::UnknownId) };
    if count == 1 {
        return add(first);
    }
    // The bytes past the limit let the recorder notice the cut.
    let mut list = Text::<{ TEXT_BYTES + 8 }>::new();
    for index in 0..count {
        if list.is_cut() {
            break;
        }
        let separator = if index == 0 { "[" } else { ", " };
        // SAFETY: `index` is below `count`.
        match unsafe { kind.read(array, index) } {
            Some(Value::Int(number)) => list.print(format_args!("{separator}{number}")),
            Some(Value::Uint(number)) => list.print(format_args!("{separator}{number}")),
            Some(Value::Float(number)) => list.print(format_args!("{separator}{number}")),
            _ => {}
        }
    }
    list.push(b"]");
    add(Value::Text(list.as_bytes()));
}

pub unsafe extern "C" fn metadata_add(
    domain: Option<&IttDomain>,
    id: IttId,
    key: Option<&StringHandle>,
    kind: MetadataType,
    count: usize,
    array: *const c_void,
) {
    guard(|| {
        let add = |value: Value<'_>| MetadataOwner::of_id(id).add(domain, key, value);
        // SAFETY: ITT passes null or `count` numbers of this type.
        unsafe { with_array(kind, count, array, add) }
    })
}

pub unsafe extern "C" fn metadata_add_with_scope(
    domain: Option<&IttDomain>,
    scope: c_int,
    key: Option<&StringHandle>,
    kind: MetadataType,
    count: usize,
    array: *const c_void,
) {
    guard(|| {
        let add = |value: Value<'_>| MetadataOwner::of_scope(scope).add(domain, key, value);
        // SAFETY: ITT passes null or `count` numbers of this type.
        unsafe { with_array(kind, count, array, add) }
    })
}

pub unsafe extern "C" fn metadata_str_add(
    domain: Option<&IttDomain>,
    id: IttId,
    key: Option<&StringHandle>,
    text: *const c_char,
    length: isize,
) {
    guard(|| {
        // SAFETY: ITT passes null or a text of that length.
        let text = unsafe { counted_text(text, length) };
        MetadataOwner::of_id(id).add(domain, key, Value::Text(text));
    })
}

pub unsafe extern "C" fn metadata_str_add_with_scope(
    domain: Option<&IttDomain>,
    scope: c_int,
    key: Option<&StringHandle>,
    text: *const c_char,
    length: isize,
) {
    guard(|| {
        // SAFETY: ITT passes null or a text of that length.
        let text = unsafe { counted_text(text, length) };
        MetadataOwner::of_scope(scope).add(domain, key, Value::Text(text));
    })
}
