//! A [`Selection`], worked out for one trace, so that testing an event takes a look-up and a few comparisons.

use rangemark_format::{Kind, filter};

use crate::model::NameId;
use crate::sink::Selection;
use crate::trace::Trace;

pub(crate) struct Selector<'a> {
    pub trace: &'a Trace,
    /// By name: the kind of a range with that name, or `None` if it is left out.
    pub range_kinds: Vec<Option<Kind>>,
    /// By name: a bit for each kind that is not left out.
    kinds: Vec<u16>,
    pub times: TimeSelector,
    pub discard_reversed: bool,
    pub with_untimed_work: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct TimeSelector {
    from_ns: u64,
    to_ns: u64,
    min_duration_ns: u64,
    /// Whether those three leave nothing out.
    pub selects_all: bool,
}

impl TimeSelector {
    #[inline(always)]
    pub fn selects(&self, start_ns: u64, end_ns: u64) -> bool {
        self.selects_all
            || (end_ns >= self.from_ns && start_ns <= self.to_ns && end_ns - start_ns >= self.min_duration_ns)
    }
}

impl<'a> Selector<'a> {
    pub fn new(trace: &'a Trace, selection: &Selection) -> Self {
        let mut kinds = Vec::with_capacity(trace.names.len());
        let mut range_kinds = Vec::with_capacity(trace.names.len());
        for (index, name) in trace.names.iter().enumerate() {
            let texts: &[&[u8]] = match &name.site {
                Some(site) => &[name.text.as_bytes(), name.domain.as_bytes(), site.module.as_bytes()],
                None => &[name.text.as_bytes(), name.domain.as_bytes()],
            };
            let mut admitted = 0;
            if filter::admits(selection.filter.as_bytes(), texts) {
                admitted = !selection.left_out.get(index).unwrap_or(&0);
            }
            let range_kind = if name.source.is_gpu_runtime() { Kind::Api } else { Kind::Range };
            range_kinds.push(if has_kind(admitted, range_kind) { Some(range_kind) } else { None });
            kinds.push(admitted);
        }
        let times = TimeSelector {
            from_ns: selection.from_ns.unwrap_or(0),
            to_ns: selection.to_ns.unwrap_or(u64::MAX),
            min_duration_ns: selection.min_duration_ns,
            selects_all: selection.from_ns.is_none()
                && selection.to_ns.is_none()
                && selection.min_duration_ns == 0,
        };
        let Selection { discard_reversed, with_untimed_work, .. } = *selection;
        Self { trace, range_kinds, kinds, times, discard_reversed, with_untimed_work }
    }

    /// The kind of a range with this name, or `None` if it is left out.
    pub fn range_kind(&self, name: NameId) -> Option<Kind> {
        *self.range_kinds.get(name.0 as usize)?
    }

    pub fn admits(&self, kind: Kind, name: NameId) -> bool {
        has_kind(*self.kinds.get(name.0 as usize).unwrap_or(&0), kind)
    }
}

fn has_kind(kinds: u16, kind: Kind) -> bool {
    kinds >> kind as u16 & 1 == 1
}
