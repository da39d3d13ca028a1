//! The bridge from `tracing`.
//!
//! A span may be a piece of work on one thread or the life of a future, and only its close tells which. So each
//! begins a task, of which its entries are the polls. If the one entry turns out to have said everything,
//! the task is withdrawn and leaves a plain range. Until then a kill leaves both, so a request that hangs
//! after its first poll is seen.

mod fields;

use std::cell::RefCell;

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Event, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use crate::engine::{self, ActiveTask, LinkKey, NameRef, OwnWork};
use crate::range::Range;
use fields::SpanFields;

/// A `tracing-subscriber` layer that puts the spans of your dependencies on the same timeline.
///
/// A span that is entered once is a range. Any other, such as that of an instrumented future, is a task
/// from its creation to its close, with a range for each entry. An event is a mark, named by its place in
/// the source. The target is the domain, and fields are arguments, also those recorded later. The layer
/// filters nothing by level; give it a filter with `with_filter`.
///
/// A span's parent is its [cause](crate::link()), on whatever thread it runs. The last span that it follows from takes the
/// parent's place.
///
/// ```
/// use tracing_subscriber::prelude::*;
///
/// tracing_subscriber::registry().with(rangemark::TracingLayer::new()).init();
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TracingLayer;

impl TracingLayer {
    /// The layer has no options of its own: `RANGEMARK` and `RANGEMARK_FILTER` apply to it.
    #[must_use]
    pub fn new() -> Self {
        Self
    }
}

thread_local! {
    /// Spans may be left in any order, and entered again while open.
    static ENTERED: RefCell<Vec<EnteredSpan>> = const { RefCell::new(Vec::new()) };
}

struct EnteredSpan {
    id: Id,
    range: Range,
}

/// What the layer keeps with each span.
struct SpanState {
    task: ActiveTask,
    fields: SpanFields,
    entries: u64,
    /// A field or a cause was recorded that no entry has carried.
    has_unsent_fields: bool,
}

fn name(metadata: &Metadata<'_>) -> Option<NameRef> {
    let module = metadata.module_path().unwrap_or_default();
    let file = metadata.file().unwrap_or_default();
    let line = metadata.line().unwrap_or_default();
    engine::foreign_name(metadata.target(), metadata.name(), module, file, line)
}

/// `tracing-log` sends all records of the `log` crate from one call site, and their own in fields.
fn name_of_log_record(metadata: &Metadata<'_>, fields: &mut SpanFields) -> Option<NameRef> {
    let Some(target) = fields.take_text("log.target") else { return name(metadata) };
    let module = fields.take_text("log.module_path").unwrap_or_default();
    let file = fields.take_text("log.file").unwrap_or_default();
    let line = fields.take_unsigned("log.line").unwrap_or_default() as u32;
    let text = if file.is_empty() { metadata.name().to_owned() } else { format!("event {file}:{line}") };
    engine::foreign_name(&target, &text, &module, &file, line)
}

/// The key of this span's task, or of the nearest around it that is in the trace.
fn as_cause<'a, S: LookupSpan<'a>>(span: Option<SpanRef<'a, S>>) -> Option<LinkKey> {
    span?.scope().find_map(|span| span.extensions().get::<SpanState>()?.task.key())
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for TracingLayer {
    #[allow(unreachable_code, unused_variables, reason = "a build with no backend has no tasks")]
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(name) = name(attributes.metadata()) else { return };
        let _own_work = OwnWork::begin();
        let Some(span) = context.span(id) else { return };
        let mut fields = SpanFields::default();
        attributes.record(&mut fields);
        let cause = as_cause(span.parent());
        let mut extensions = span.extensions_mut();
        // A second layer of this type shares the first one's task.
        if extensions.get_mut::<SpanState>().is_none() {
            let task = ActiveTask::begin_tentatively(name, cause, fields.arguments());
            extensions.insert(SpanState { task, fields, entries: 0, has_unsent_fields: false });
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        if span.extensions().get::<SpanState>().is_none() {
            return;
        }
        let _own_work = OwnWork::begin();
        // Outside the lock: a value's `Debug` may use `tracing` too.
        let mut newer = SpanFields::default();
        values.record(&mut newer);
        let mut extensions = span.extensions_mut();
        let Some(span) = extensions.get_mut::<SpanState>() else { return };
        let arguments = newer.arguments();
        span.task.annotate(&arguments);
        let mut is_carried = false;
        let _ = ENTERED.try_with(|entered| {
            for entry in entered.borrow().iter() {
                if entry.id == *id {
                    engine::annotate(entry.range.open, &arguments);
                    is_carried = true;
                }
            }
        });
        span.has_unsent_fields |= !is_carried;
        span.fields.update(newer);
    }

    fn on_follows_from(&self, id: &Id, follows: &Id, context: Context<'_, S>) {
        let (Some(span), Some(cause)) = (context.span(id), as_cause(context.span(follows))) else { return };
        if let Some(span) = span.extensions_mut().get_mut::<SpanState>() {
            span.task.set_cause(Some(cause));
            span.has_unsent_fields = true;
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if !engine::flag().is_on() {
            return;
        }
        let _own_work = OwnWork::begin();
        let Some(span) = context.span(id) else { return };
        if let Some(span) = span.extensions_mut().get_mut::<SpanState>() {
            span.entries += 1;
            span.has_unsent_fields = false;
            let range = Range::new(span.task.enter_with(&span.fields.arguments()));
            let _ =
                ENTERED.try_with(|entered| entered.borrow_mut().push(EnteredSpan { id: id.clone(), range }));
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        // The range ends when it is dropped, which is after the list is no longer borrowed.
        let _entry = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            let index = entered.iter().rposition(|entry| entry.id == *id)?;
            Some(entered.remove(index))
        });
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        if !engine::flag().is_on() {
            return;
        }
        let Some(span) = context.span(&id) else { return };
        let Some(span) = span.extensions_mut().remove::<SpanState>() else { return };
        if span.entries == 1 && !span.has_unsent_fields {
            span.task.withdraw();
        } else {
            span.task.end();
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if !engine::flag().is_on() {
            return;
        }
        let _own_work = OwnWork::begin();
        let metadata = event.metadata();
        let mut fields = SpanFields::default();
        if metadata.target() == "log" {
            event.record(&mut fields);
            let Some(name) = name_of_log_record(metadata, &mut fields) else { return };
            engine::mark(name, &fields.arguments());
        } else {
            // Fields are formatted only for what the filter lets through.
            let Some(name) = name(metadata) else { return };
            event.record(&mut fields);
            engine::mark(name, &fields.arguments());
        }
    }
}
