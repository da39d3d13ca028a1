//! Which of the program's events hold timestamps.

use level_zero_sys::*;

use crate::Event;
use crate::map::Map;

const HAS_TIMES: u32 = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;

pub(crate) struct Pool {
    /// The flags that the program asked for.
    pub asked: u32,
    /// The flags that the driver was given.
    pub given: u32,
    /// How many of its events are alive.
    events: usize,
}

pub(crate) struct Known {
    pub timed: bool,
    /// The filling of a regular list in which a command signals it, with no snapshot after.
    pub listed_in: u64,
    pool: ze_event_pool_handle_t,
}

#[derive(Default)]
pub(crate) struct Events {
    pub pools: Map<ze_event_pool_handle_t, Pool>,
    events: Map<Event, Known>,
}

fn readable_times(pool_flags: u32) -> bool {
    pool_flags & HAS_TIMES != 0 && pool_flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE != 0
}

/// The flags that give a pool timestamps, unless it has them or cannot take them.
pub(crate) fn with_timestamps(flags: u32, counter_based: bool) -> Option<u32> {
    let times = if flags & HAS_TIMES == 0 { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
    let fixed = counter_based || flags & ZE_EVENT_POOL_FLAG_IPC != 0 || readable_times(flags);
    (!fixed).then_some(flags | times | ZE_EVENT_POOL_FLAG_HOST_VISIBLE)
}

impl Events {
    pub fn add_pool(&mut self, pool: ze_event_pool_handle_t, asked: u32, given: u32) {
        self.pools.insert(pool, Pool { asked, given, events: 0 });
    }

    pub fn add(&mut self, event: Event, pool: ze_event_pool_handle_t) {
        self.remove(event);
        if let Some(owner) = self.pools.get_mut(&pool) {
            owner.events += 1;
            self.events.insert(event, Known { timed: readable_times(owner.given), listed_in: 0, pool });
        }
    }

    pub fn add_counter_based(&mut self, event: Event, flags: u32) {
        self.remove(event);
        let timed = flags & ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP != 0;
        self.events.insert(event, Known { timed, listed_in: 0, pool: Default::default() });
    }

    /// What is known of an event that the program is using. If its creation was not seen, the driver is asked.
    pub fn get(&mut self, ze: &Loader, event: Event) -> &mut Known {
        let ask = || Known { timed: ask_driver(ze, event), listed_in: 0, pool: Default::default() };
        self.events.entry(event).or_insert_with(ask)
    }

    pub fn remove(&mut self, event: Event) {
        if let Some(pool) = self.events.remove(&event).and_then(|known| self.pools.get_mut(&known.pool)) {
            pool.events = pool.events.saturating_sub(1);
        }
    }

    /// Forgets a pool, and returns the events that the program left in it.
    pub fn remove_pool(&mut self, pool: ze_event_pool_handle_t) -> Vec<Event> {
        let mut left = Vec::new();
        if self.pools.remove(&pool).is_some_and(|pool| pool.events > 0) {
            left.extend(self.events.iter().filter(|(_, known)| known.pool == pool).map(|(&event, _)| event));
            left.iter().for_each(|event| _ = self.events.remove(event));
        }
        left
    }
}

fn ask_driver(ze: &Loader, event: Event) -> bool {
    let (mut flags, mut pool) = (0, Default::default());
    // SAFETY: the program is using the event. Its pool is asked for only if it is not counter-based, and so has one.
    unsafe {
        if ze.zeEventGetCounterBasedFlags(event, &mut flags) != ZE_RESULT_SUCCESS {
            return false;
        }
        if flags != 0 {
            return flags & ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP != 0;
        }
        ze.zeEventGetEventPool(event, &mut pool) == ZE_RESULT_SUCCESS
            && ze.zeEventPoolGetFlags(pool, &mut flags) == ZE_RESULT_SUCCESS
            && readable_times(flags)
    }
}
