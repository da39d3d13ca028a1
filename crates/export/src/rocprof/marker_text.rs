//! rocprofv3's tables have a marker's text as the program wrote it, and scripts look for `seq = ` in it.
//! So the [fields](rangemark_format::fields) that became arguments go back in.

use rangemark_format::fields::{PYTORCH_KEYS, XLA_SUBJECTS};
use rangemark_trace::{Event, Source, Trace};

/// The text of a roctx marker; `None` if that is just its name.
pub fn with_fields(trace: &Trace, event: &Event<'_>) -> Option<String> {
    let name = trace.name(event.name);
    // roctx has no arguments of its own.
    if name.source != Source::Roctx || event.details.args.is_empty() {
        return None;
    }
    let fields = || event.details.args.iter().map(|(key, value)| (trace.name(*key).text.as_str(), value));
    if fields().all(|(key, _)| PYTORCH_KEYS.contains(&key)) {
        let list: String = fields().map(|(key, value)| format!(", {key} = {value}")).collect();
        return Some(format!("{}{list}", name.text));
    }
    let list: Vec<_> = fields().map(|(key, value)| format!("{key}={value}")).collect();
    Some(format!("{}#{}#", without_xla_subject(trace, event), list.join(",")))
}

/// One of XLA's fields has joined a name that ended in a colon. This takes it off again.
fn without_xla_subject<'a>(trace: &'a Trace, event: &Event<'_>) -> &'a str {
    let name = &trace.name(event.name).text;
    let Some(subject) = XLA_SUBJECTS.iter().find_map(|key| trace.arg(event, key)) else { return name };
    match name.strip_suffix(&subject.to_string()) {
        Some(original) if original.ends_with(':') => original,
        _ => name,
    }
}
