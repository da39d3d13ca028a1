//! The ledger's open runs, in the order of their submission to each queue.
//!
//! Runs are added at the back and nearly always end near the front, so each queue has a deque for the runs that are
//! polled and another for those that are deferred. Polling a queue never has to step over its deferred runs. Only deques
//! that hold a run are kept, so the work of a wait does not grow with the number of idle queues.

use std::collections::VecDeque;

use crate::memory::{self, OutOfMemory};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RunId {
    pub queue: u64,
    pub is_deferred: bool,
    /// It rises with each run, whatever the queue.
    pub serial: u64,
}

impl RunId {
    /// No run of this deque comes before it.
    pub fn first(queue: u64, is_deferred: bool) -> Self {
        Self { queue, is_deferred, serial: 0 }
    }

    pub fn next(self) -> Self {
        Self { serial: self.serial + 1, ..self }
    }

    /// Orders the deques by queue.
    fn deque_number(self) -> u64 {
        self.queue * 2 + u64::from(self.is_deferred)
    }
}

struct RunDeque<T> {
    number: u64,
    /// Each with its serial number, in rising order. Never empty.
    runs: VecDeque<(u64, T)>,
}

impl<T> RunDeque<T> {
    /// The position of the first run whose serial number is at least `serial`.
    fn position_from(&self, serial: u64) -> usize {
        let last = self.runs.len() - 1;
        if serial <= self.runs[0].0 {
            0
        } else if serial == self.runs[last].0 {
            last
        } else {
            self.runs.partition_point(|(other, _)| *other < serial)
        }
    }
}

pub(crate) struct RunMap<T> {
    /// In the order of their numbers.
    deques: Vec<RunDeque<T>>,
    /// The memory of the deque that was emptied last, so that a loop of launch and wait allocates nothing.
    spare: VecDeque<(u64, T)>,
    len: usize,
}

impl<T> RunMap<T> {
    pub fn new() -> Self {
        Self { deques: Vec::new(), spare: VecDeque::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The serial number must be higher than all before.
    pub fn push(&mut self, id: RunId, run: T) -> Result<(), OutOfMemory> {
        let index = match self.find_deque(id) {
            Ok(index) => {
                memory::check(self.deques[index].runs.try_reserve(1))?;
                index
            }
            Err(index) => {
                memory::reserve(&mut self.deques, 1)?;
                memory::check(self.spare.try_reserve(1))?;
                let runs = std::mem::take(&mut self.spare);
                self.deques.insert(index, RunDeque { number: id.deque_number(), runs });
                index
            }
        };
        self.deques[index].runs.push_back((id.serial, run));
        self.len += 1;
        Ok(())
    }

    pub fn get_mut(&mut self, id: RunId) -> Option<&mut T> {
        match self.first_from(id) {
            Some((found, run)) if found.serial == id.serial => Some(run),
            _ => None,
        }
    }

    /// The run with this id, or else the next in its deque. A loop over this may remove any run as it goes.
    pub fn first_from(&mut self, id: RunId) -> Option<(RunId, &mut T)> {
        let Ok(index) = self.find_deque(id) else { return None };
        let deque = &mut self.deques[index];
        let position = deque.position_from(id.serial);
        let (serial, run) = deque.runs.get_mut(position)?;
        Some((RunId { serial: *serial, ..id }, run))
    }

    /// As [`first_from`](Self::first_from), but it goes on to the next deque.
    pub fn first_of_any_from(&mut self, id: RunId) -> Option<(RunId, &mut T)> {
        let index = match self.find_deque(id) {
            Ok(index) if self.deques[index].position_from(id.serial) < self.deques[index].runs.len() => {
                return self.first_from(id);
            }
            Ok(index) => index + 1,
            Err(index) => index,
        };
        let number = self.deques.get(index)?.number;
        self.first_from(RunId::first(number / 2, number % 2 == 1))
    }

    /// This queue if it has a run, or else the next that has.
    pub fn first_queue_from(&self, queue: u64) -> Option<u64> {
        let (Ok(index) | Err(index)) = self.find_deque(RunId::first(queue, false));
        Some(self.deques.get(index)?.number / 2)
    }

    pub fn remove(&mut self, id: RunId) -> Option<T> {
        let Ok(index) = self.find_deque(id) else { return None };
        let deque = &mut self.deques[index];
        let position = deque.position_from(id.serial);
        if deque.runs.get(position)?.0 != id.serial {
            return None;
        }
        let (_, run) = if position == 0 { deque.runs.pop_front() } else { deque.runs.remove(position) }?;
        if deque.runs.is_empty() {
            self.spare = self.deques.remove(index).runs;
        }
        self.len -= 1;
        Some(run)
    }

    /// The index of the deque for this id, or else where it belongs.
    fn find_deque(&self, id: RunId) -> Result<usize, usize> {
        self.deques.binary_search_by_key(&id.deque_number(), |deque| deque.number)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_an_ordered_map() {
        let mut map = RunMap::new();
        let mut model = BTreeMap::new();
        let mut state = 1_u64;
        let mut random = |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % bound
        };
        for serial in 0..5000 {
            let id = RunId { queue: random(4), is_deferred: random(2) == 1, serial };
            let (queue, is_deferred) = (id.queue, id.is_deferred);
            if random(5) < 2 {
                map.push(id, serial).unwrap();
                model.insert((queue, is_deferred, serial), serial);
                continue;
            }
            let from = RunId { serial: serial.saturating_sub(random(300)), ..id };
            let later = (queue, is_deferred, from.serial)..(queue, is_deferred, u64::MAX);
            let expected = model.range(later).next().map(|(_, &serial)| serial);
            assert_eq!(map.first_from(from).map(|(id, _)| id.serial), expected);
            assert_eq!(map.get_mut(from).is_some(), expected == Some(from.serial));
            let in_any = model.range((queue, is_deferred, from.serial)..).next().map(|(_, &serial)| serial);
            assert_eq!(map.first_of_any_from(from).map(|(id, _)| id.serial), in_any);
            let serial = expected.unwrap_or(from.serial);
            assert_eq!(map.remove(RunId { serial, ..id }), model.remove(&(queue, is_deferred, serial)));
            let next_queue = model.range((queue, false, 0)..).next().map(|(key, _)| key.0);
            assert_eq!((map.first_queue_from(queue), map.len()), (next_queue, model.len()));
        }
    }
}
