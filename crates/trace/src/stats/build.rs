//! From a trace to a report.

use std::sync::atomic::AtomicU64;

use super::keys::Keys;
use super::paths::Paths;
use super::sink::{Share, Tally};
use super::{By, Imbalance, Options, Report, Row, Scope, Spread, hints};
use crate::order::{Order, grouped};
use crate::{Count, Error, Findings, Selection, Trace};

impl Report {
    /// Reads the selected events, adding to `progress` as [`Trace::read_with_progress`] does.
    /// The rows are in no set order until they are [arranged](Self::arrange).
    // Inline, so that only a caller compiles the tree's copy of the reader, and traced programs do not.
    #[inline]
    pub fn new(
        trace: &Trace,
        selection: &Selection,
        options: &Options,
        progress: &AtomicU64,
    ) -> Result<Self, Error> {
        Self::read_by(
            if options.tree { read::<true> } else { read::<false> },
            trace,
            selection,
            options,
            progress,
        )
    }

    /// [`new`](Self::new), with everything selected and the default options.
    pub(crate) fn flat(trace: &Trace, progress: &AtomicU64) -> Result<Self, Error> {
        Self::read_by(read::<false>, trace, &Selection::default(), &Options::default(), progress)
    }

    fn read_by(
        read: Read,
        trace: &Trace,
        selection: &Selection,
        options: &Options,
        progress: &AtomicU64,
    ) -> Result<Self, Error> {
        let keys = Keys::new(trace, options);
        let (paths, shares, findings) = read(&keys, selection, progress)?;
        let mut notes = findings.notes;
        let overflowed = paths.overflowed;
        notes.extend(overflowed.then(Self::path_limit_note));
        let mut rows = rows(paths, &keys);
        if !options.tree {
            // These launched selected work, but are not selected themselves.
            rows.retain(|row| row.totals.calls() + row.totals.unfinished > 0);
        }
        notes.extend(hints::all(trace, selection, &rows, findings.lost > 0 || findings.damaged));

        let is_running = trace.processes.iter().any(|process| process.ending.may_be_running());
        let has_gaps = findings.damaged || findings.counts.iter().any(|count| count.0 == Count::LostEnd);
        let ranks = grouped(trace.processes.iter().filter_map(|process| process.rank).collect(), |&rank| rank)
            .len() as u64;
        let hosts = grouped(trace.processes.iter().map(|process| &process.host).collect(), |&host| host);
        Ok(Self {
            rows,
            is_tree: options.tree,
            by: options.by,
            imbalance: imbalance(shares, &keys, options.by.is_none_or(|by| by == By::Rank).then_some(ranks)),
            lost: findings.lost,
            misuse: findings.misuse,
            partial: overflowed || is_running || has_gaps || trace.files.iter().any(|file| file.wrapped),
            overflowed,
            folded: trace.folded.clone(),
            notes,
            scope: Scope::new(trace, selection),
            runs: trace.runs.clone(),
            hosts: hosts.iter().map(|same| same[0].clone()).collect(),
            ranks,
            processes: trace.processes.len() as u64,
            threads: trace.threads.len() as u64,
        })
    }
}

type Read = fn(&Keys<'_>, &Selection, &AtomicU64) -> Result<(Paths, Vec<Share>, Findings), Error>;

fn read<const TREE: bool>(
    keys: &Keys<'_>,
    selection: &Selection,
    progress: &AtomicU64,
) -> Result<(Paths, Vec<Share>, Findings), Error> {
    let mut reading = keys.trace.read_with_progress(selection, progress, || Tally::<TREE>::new(keys))?;
    let shares = reading.sinks.iter_mut().flat_map(Tally::take_shares).collect();
    let merged = reading.sinks.into_iter().map(|sink| sink.paths).reduce(|mut all, more| {
        all.merge(more);
        all
    });
    Ok((merged.unwrap_or_else(|| Paths::new(keys)), shares, reading.findings))
}

fn rows(Paths { paths, totals, .. }: Paths, keys: &Keys<'_>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::with_capacity(paths.len());
    for (path, totals) in paths.into_iter().zip(totals) {
        let label = &keys.labels[path.label as usize];
        let (parent, depth, group) = match path.parent.node() {
            Ok(parent) => (Some(parent), rows[parent].depth + 1, rows[parent].group.clone()),
            Err(group) => (None, 0, keys.is_split.then(|| keys.groups[group].clone())),
        };
        let (name, domain, site) = (label.name.clone(), label.domain.clone(), label.site.clone());
        rows.push(Row {
            name,
            domain,
            kind: path.kind,
            source: label.source,
            site,
            group,
            parent,
            depth,
            totals,
        });
    }
    rows
}

/// Among `ranks`, one that lacks a name counts as idle, and a process with no rank does not count.
/// Among processes and threads, which have different jobs, only those with the name count.
fn imbalance(mut shares: Vec<Share>, keys: &Keys<'_>, ranks: Option<u64>) -> Vec<Imbalance> {
    shares.retain(|share| ranks.is_none() || keys.groups[share.group as usize].rank.is_some());
    shares.order_by_key(|share| (share.label, share.kind, share.group));
    let of_name = |shares: &[Share]| {
        let groups = shares.chunk_by(|a, b| a.group == b.group).map(|parts| {
            let total_ns = parts.iter().fold(0, |sum: u64, part| sum.saturating_add(part.total_ns));
            Spread::of_one(&keys.groups[parts[0].group as usize], total_ns)
        });
        let spread = groups.reduce(Spread::merged)?.widened_to(ranks.unwrap_or(0));
        let label = &keys.labels[shares[0].label as usize];
        let (name, domain, site) = (label.name.clone(), label.domain.clone(), label.site.clone());
        (spread.groups > 1).then_some(Imbalance { name, domain, kind: shares[0].kind, site, spread })
    };
    let mut all: Vec<_> =
        shares.chunk_by(|a, b| (a.label, a.kind) == (b.label, b.kind)).filter_map(of_name).collect();
    all.order_by(|a, b| b.spread.loss().total_cmp(&a.spread.loss()));
    all
}
