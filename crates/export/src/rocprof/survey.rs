//! A first reading, which numbers what rocprofv3 numbers: calls, kernels, agents and queues.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rangemark_trace::chunks::Input;
use rangemark_trace::{Event, Findings, NameId, Sink, Trace};

use super::agents::{self, Agent};
use super::{Table, Work};

/// A kernel's name, and its registers.
pub type Kernel = (NameId, [u64; 3]);

/// More nodes than any machine has.
const MAX_AGENTS: u64 = 4096;

pub struct Survey<'a> {
    pub trace: &'a Trace,
    correlations: Ranks,
    /// The names in the tables of the host.
    pub names: BTreeSet<(Table, NameId)>,
    /// With their ids, from 1.
    pub kernels: BTreeMap<Kernel, u64>,
    /// The numbers of devices and queues.
    numbers: HashMap<NameId, u64>,
    /// Every agent that is mentioned, with its label if it is a device that did any work.
    agents: BTreeMap<u64, Option<NameId>>,
    unfinished: u64,
}

impl<'a> Survey<'a> {
    pub fn new(input: Input<'a>) -> io::Result<Self> {
        let trace = input.trace;
        let ids: Vec<_> = (0..=trace.id_limit / 64).map(|_| AtomicU64::new(0)).collect();
        let mut all = Found::default();
        let new =
            || Surveyor { trace, ids: &ids, tables: vec![0; trace.names.len()], found: Found::default() };
        Input { progress: &AtomicU64::new(0), ..input }.read(new, |Surveyor { found, .. }| {
            all.names.extend(found.names);
            all.kernels.extend(found.kernels);
            all.devices.extend(found.devices);
            all.queues.extend(found.queues);
            all.agents.extend(found.agents);
            all.unfinished += found.unfinished;
            Ok(())
        })?;
        let devices = number(trace, &all.devices, "Agent ", all.agents.last().copied().unwrap_or(0));
        let idle = all.agents.iter().chain([&0]).map(|&agent| (agent, None));
        // A copy within the host is the work of its first agent.
        let agents = idle
            .chain(devices.iter().map(|&(label, agent)| (agent, (agent != 0).then_some(label))))
            .collect();
        Ok(Self {
            trace,
            correlations: Ranks::new(ids.into_iter().map(AtomicU64::into_inner).collect()),
            names: all.names,
            kernels: all.kernels.into_iter().zip(1..).collect(),
            numbers: devices.into_iter().chain(number(trace, &all.queues, "queue ", 0)).collect(),
            agents,
            unfinished: all.unfinished,
        })
    }

    /// Ids run from 1 with no gaps. Device work has that of the call or range that launched it.
    pub fn correlation(&self, table: Table, event: &Event<'_>) -> u64 {
        self.correlations.get(correlated(table, event))
    }

    /// The correlation id of what encloses it, or 0.
    pub fn ancestor(&self, event: &Event<'_>) -> u64 {
        self.correlations.get(event.parent)
    }

    pub fn kernel_id(&self, event: &Event<'_>, work: &Work) -> u64 {
        self.kernels.get(&(event.name, work.registers)).copied().unwrap_or(0)
    }

    /// The number of a device or a queue.
    pub fn number(&self, label: Option<NameId>) -> u64 {
        label.and_then(|label| self.numbers.get(&label)).copied().unwrap_or(0)
    }

    /// The agents of the first of these processes that was imported with them, or else stand-ins.
    pub fn agents(&self, processes: std::ops::Range<usize>) -> Vec<Agent> {
        let mut files = self.trace.processes[processes].iter().flat_map(|process| &process.files);
        let last = self.agents.keys().rfind(|&&agent| agent < MAX_AGENTS).copied().unwrap_or(0);
        let label = |agent| Some(&self.trace.name((*self.agents.get(&agent)?)?).text);
        let stand_in = |agent| agents::stand_in(agent, label(agent));
        files.find_map(|file| agents::load(file)).unwrap_or_else(|| (0..=last).map(stand_in).collect())
    }

    pub fn add_notes(&self, mut findings: Findings) -> Findings {
        if self.unfinished > 0 {
            findings.notes.push(format!(
                "{} unfinished events are left out, since rocprofv3's tables cannot mark them",
                self.unfinished
            ));
        }
        findings
    }
}

fn correlated(table: Table, event: &Event<'_>) -> u64 {
    if table.is_device() && event.parent != 0 { event.parent } else { event.id }
}

/// A label that is `prefix` and a number keeps that number. The others get new ones, above `taken`.
fn number(trace: &Trace, labels: &BTreeSet<NameId>, prefix: &str, taken: u64) -> Vec<(NameId, u64)> {
    let own = |&label: &NameId| trace.name(label).text.strip_prefix(prefix)?.parse::<u64>().ok();
    let mut last = labels.iter().filter_map(own).fold(taken, u64::max);
    let mut next = || {
        last = last.wrapping_add(1);
        last
    };
    labels.iter().map(|label| (*label, own(label).unwrap_or_else(&mut next))).collect()
}

/// A set of numbers that tells each one's place in it, at little more than a bit for each possible number.
struct Ranks {
    words: Vec<u64>,
    /// How many members come before each eighth word.
    before: Vec<u64>,
}

fn members(words: &[u64]) -> u64 {
    words.iter().map(|word| u64::from(word.count_ones())).sum()
}

impl Ranks {
    fn new(words: Vec<u64>) -> Self {
        let before =
            words.chunks(8).scan(0, |sum, chunk| Some(std::mem::replace(sum, *sum + members(chunk))));
        Self { before: before.collect(), words }
    }

    /// From 1, or 0 for what is no member.
    fn get(&self, number: u64) -> u64 {
        let index = number as usize / 64;
        match self.words.get(index).map(|word| word << (63 - number % 64)) {
            Some(up_to_it) if up_to_it >> 63 == 1 => {
                self.before[index / 8] + members(&self.words[index & !7..index]) + members(&[up_to_it])
            }
            _ => 0,
        }
    }
}

#[derive(Default)]
struct Found {
    names: BTreeSet<(Table, NameId)>,
    kernels: BTreeSet<Kernel>,
    devices: BTreeSet<NameId>,
    queues: BTreeSet<NameId>,
    agents: BTreeSet<u64>,
    unfinished: u64,
}

struct Surveyor<'a> {
    trace: &'a Trace,
    ids: &'a [AtomicU64],
    /// By name, a bit for each table in which it has been seen.
    tables: Vec<u8>,
    found: Found,
}

impl Sink for Surveyor<'_> {
    fn event(&mut self, event: &Event<'_>) {
        let found = &mut self.found;
        found.unfinished += u64::from(event.unfinished);
        let Some(table) = Table::of(self.trace, event) else { return };
        let id = correlated(table, event);
        if let Some(word) = self.ids.get(id as usize / 64) {
            word.fetch_or(1 << (id % 64), Relaxed);
        }
        if table.is_device() {
            let work = Work::of(self.trace, event);
            found.devices.extend(event.details.device);
            found.agents.extend(work.agents.into_iter().flatten());
            if table == Table::Kernel {
                found.kernels.insert((event.name, work.registers));
                found.queues.extend(event.details.queue);
            }
        } else if self.tables[event.name.0 as usize] >> table as u8 & 1 == 0 {
            self.tables[event.name.0 as usize] |= 1 << table as u8;
            found.names.insert((table, event.name));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_count_the_members() {
        let mut random = fastrand::Rng::with_seed(3);
        let words: Vec<_> = (0..50).map(|_| random.u64(..) & random.u64(..)).collect();
        let (ranks, mut count) = (Ranks::new(words.clone()), 0);
        for number in 0..3200 {
            let is_member = words[number / 64] >> (number % 64) & 1;
            count += is_member;
            assert_eq!(ranks.get(number as u64), count * is_member);
        }
    }
}
