//! `rangemark_interface_`: the table, and its functions. Each runs in `guard`, which keeps a panic from the caller.

use std::ffi::c_int;
use std::num::NonZeroU64;

use rangemark::__engine::{self as engine, ActiveTask, Flag, LinkKey, PlainTask};
use rangemark_recorder::{Count, Value, guard};

use crate::arguments::{Arguments, ForeignArguments};
use crate::pushed;
use crate::site::Callsite;
use crate::text::ForeignText;

type Annotation<T> = extern "C" fn(&Callsite<'_>, ForeignText<'_>, ForeignArguments<'_>) -> T;

#[repr(C)]
struct Interface {
    /// It goes up when functions are added.
    revision: u64,
    begin: Annotation<Flag>,
    end: extern "C" fn(Flag),
    push: Annotation<()>,
    push_range: extern "C" fn(Flag),
    pop: extern "C" fn(),
    task_begin: Annotation<PlainTask>,
    task_enter: extern "C" fn(Option<&PlainTask>) -> Flag,
    task_end: extern "C" fn(Option<&mut PlainTask>),
    mark: Annotation<()>,
    counter: Annotation<()>,
    take_link: extern "C" fn() -> Option<NonZeroU64>,
    link_enter: extern "C" fn(Option<NonZeroU64>) -> Flag,
    set_paused: extern "C" fn(c_int),
    enabled: extern "C" fn() -> c_int,
    snapshot: extern "C" fn(ForeignText<'_>),
}

static_assertions::assert_eq_size!(PlainTask, [u64; 6]);

#[allow(unsafe_code)]
#[unsafe(export_name = "rangemark_interface")]
static INTERFACE: Interface = Interface {
    revision: 1,
    begin,
    end,
    push,
    push_range,
    pop,
    task_begin,
    task_enter,
    task_end,
    mark,
    counter,
    take_link,
    link_enter,
    set_paused,
    enabled,
    snapshot,
};

/// A literal with no arguments is the common case. The others are out of line, so that it saves no registers for them.
#[inline(always)]
fn begin_range(site: &Callsite<'_>, text: ForeignText<'_>, arguments: ForeignArguments<'_>) -> Flag {
    #[inline(never)]
    fn with_text(site: &Callsite<'_>, text: ForeignText<'_>) -> Flag {
        site.name(text).map_or(Flag::OFF, engine::begin_named)
    }
    #[inline(never)]
    fn with_arguments(site: &Callsite<'_>, text: ForeignText<'_>, arguments: ForeignArguments<'_>) -> Flag {
        let Some(name) = site.name(text) else { return Flag::OFF };
        let mut list = Arguments::new();
        arguments.convert(&mut list);
        engine::begin_with_any(name, &list)
    }
    if !arguments.all().is_empty() {
        return with_arguments(site, text, arguments);
    }
    match site.fixed_name() {
        Some(name) if name.is_wanted() => engine::begin_named(name.into()),
        Some(_) => Flag::OFF,
        None => with_text(site, text),
    }
}

extern "C" fn begin(site: &Callsite<'_>, text: ForeignText<'_>, arguments: ForeignArguments<'_>) -> Flag {
    guard(|| begin_range(site, text, arguments))
}

extern "C" fn end(range: Flag) {
    guard(|| engine::end_foreign(range));
}

extern "C" fn push(site: &Callsite<'_>, text: ForeignText<'_>, arguments: ForeignArguments<'_>) {
    guard(|| pushed::push(|| begin_range(site, text, arguments)));
}

/// Leaves a range that has begun for a pop to end.
extern "C" fn push_range(range: Flag) {
    guard(|| {
        if !pushed::push(|| range) {
            engine::end_foreign(range);
        }
    });
}

extern "C" fn pop() {
    guard(pushed::pop);
}

extern "C" fn task_begin(
    site: &Callsite<'_>,
    text: ForeignText<'_>,
    arguments: ForeignArguments<'_>,
) -> PlainTask {
    guard(|| {
        let Some(name) = site.name(text) else { return PlainTask::open(None) };
        let mut list = Arguments::new();
        arguments.convert(&mut list);
        PlainTask::open(ActiveTask::begin(name, &list[..]))
    })
}

extern "C" fn task_enter(task: Option<&PlainTask>) -> Flag {
    guard(|| match task {
        Some(task) if task.is_open() => task.active().map_or(Flag::OFF, |task| task.enter()),
        _ => {
            engine::count_misuse(Count::UnknownId);
            Flag::OFF
        }
    })
}

extern "C" fn task_end(task: Option<&mut PlainTask>) {
    guard(|| match task {
        Some(task) if task.is_open() => {
            if let Some(active) = std::mem::take(task).active() {
                active.end();
            }
        }
        Some(_) => engine::count_misuse(Count::UnmatchedEnd),
        None => engine::count_misuse(Count::UnknownId),
    });
}

extern "C" fn mark(site: &Callsite<'_>, text: ForeignText<'_>, arguments: ForeignArguments<'_>) {
    guard(|| {
        let Some(name) = site.name(text) else { return };
        let mut list = Arguments::new();
        arguments.convert(&mut list);
        engine::mark(name, &list);
    });
}

/// The value is that of the first argument.
extern "C" fn counter(site: &Callsite<'_>, text: ForeignText<'_>, arguments: ForeignArguments<'_>) {
    guard(|| {
        let Some(name) = site.name(text) else { return };
        match arguments.all().first().and_then(|argument| argument.value()) {
            Some(number @ (Value::Int(_) | Value::Uint(_) | Value::Float(_))) => {
                engine::counter_value(name, number)
            }
            _ => engine::count_misuse(Count::WrongValue),
        }
    });
}

extern "C" fn take_link() -> Option<NonZeroU64> {
    guard(|| Some(engine::link()?.0))
}

extern "C" fn link_enter(link: Option<NonZeroU64>) -> Flag {
    guard(|| link.map_or(Flag::OFF, |key| engine::enter_link(LinkKey(key))))
}

extern "C" fn set_paused(paused: c_int) {
    guard(|| engine::set_paused(paused != 0));
}

extern "C" fn enabled() -> c_int {
    guard(engine::enabled).into()
}

extern "C" fn snapshot(reason: ForeignText<'_>) {
    guard(|| engine::snapshot(&String::from_utf8_lossy(reason.required())));
}
