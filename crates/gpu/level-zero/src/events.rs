//! Which of the program's events hold timestamps.
//!
//! The program reads the times of the command that signals such an event, so the event must stay on that command.
//! The answer comes from the call that made the event, since only the newest drivers can be asked afterwards.

use level_zero_sys::*;

use crate::map::Map;
use crate::{Event, output};

const HAS_TIMES: u32 = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
const COUNTER_HAS_TIMES: u32 =
    ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;
/// The flags for immediate and for regular lists: all that a counter-based event from a pool reports.
const COUNTER_LIST_KINDS: u32 = 3;

/// The start of `ze_event_counter_based_desc_t`, and of Intel's `zex_counter_based_event_desc_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct CounterBasedDesc {
    base: ze_base_desc_t,
    flags: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timestamps {
    Absent,
    /// By the tracer, so the program does not read them.
    Added,
    /// By the program.
    Requested,
}

pub(crate) struct Pool {
    /// The flags that the program asked for.
    pub asked: u32,
    /// The flags that the driver was given.
    given: u32,
    counter_based: bool,
    /// How many of its events are alive.
    events: usize,
}

pub(crate) struct Known {
    pub timestamps: Timestamps,
    /// The program has made it counter-based, or may have.
    pub counter_based: bool,
    /// The filling of a regular list in which a command signals it, with no snapshot after.
    pub listed_in: u64,
    pool: ze_event_pool_handle_t,
}

impl Known {
    fn new(has_times: bool, counter_based: bool) -> Self {
        let timestamps = if has_times { Timestamps::Requested } else { Timestamps::Absent };
        Self { timestamps, counter_based, listed_in: 0, pool: Default::default() }
    }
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
    pub fn add_pool(&mut self, pool: ze_event_pool_handle_t, asked: u32, given: u32, counter_based: bool) {
        self.pools.insert(pool, Pool { asked, given, counter_based, events: 0 });
    }

    /// The program has just made an event in a pool.
    pub fn add(&mut self, ze: &Loader, event: Event, pool: ze_event_pool_handle_t) {
        self.remove(event);
        let Some(owner) = self.pools.get_mut(&pool) else {
            // The pool is older than the tracer, or another process's.
            if let Some(has_times) = pool_has_times(ze, pool) {
                self.events.insert(event, Known::new(has_times, true));
            }
            return;
        };
        owner.events += 1;
        let mut known = Known { pool, ..Known::new(owner.asked & HAS_TIMES != 0, owner.counter_based) };
        if (owner.given ^ owner.asked) & HAS_TIMES != 0 {
            known.timestamps = Timestamps::Added;
        }
        self.events.insert(event, known);
    }

    /// The program has just made an event with no pool. Without a descriptor, it has no timestamps.
    pub fn add_counter_based(&mut self, event: Event, desc: Option<CounterBasedDesc>) {
        self.remove(event);
        let has_times = desc.is_some_and(|desc| desc.flags & COUNTER_HAS_TIMES != 0);
        self.events.insert(event, Known::new(has_times, true));
    }

    /// What is known of an event that the program is using. If its creation was not seen, the driver is asked.
    pub fn get(&mut self, ze: &Loader, event: Event) -> &mut Known {
        self.events.entry(event).or_insert_with(|| {
            ask_driver(ze, event).unwrap_or_else(|| {
                output::warn(
                    "the tracer did not see a Level Zero event being made, and the driver cannot describe it: if \
                     the program reads timestamps from that event, they are not those of its command",
                );
                Known::new(false, true)
            })
        })
    }

    pub fn remove(&mut self, event: Event) {
        if let Some(pool) = self.events.remove(&event).and_then(|known| self.pools.get_mut(&known.pool)) {
            pool.events = pool.events.saturating_sub(1);
        }
    }

    /// Forgets a pool, and calls `on_left` with each event that the program left in it.
    pub fn remove_pool(&mut self, pool: ze_event_pool_handle_t, mut on_left: impl FnMut(Event)) {
        if self.pools.remove(&pool).is_some_and(|pool| pool.events > 0) {
            self.events.retain(|&event, known| {
                if known.pool == pool {
                    on_left(event);
                }
                known.pool != pool
            });
        }
    }

    /// Keeps only the pools.
    pub fn forget_events(&mut self) {
        self.events = Map::default();
    }
}

fn pool_has_times(ze: &Loader, pool: ze_event_pool_handle_t) -> Option<bool> {
    let mut flags = 0;
    // SAFETY: the program is using the pool, or an event of it, and the pointer is to a live value.
    let result = unsafe { ze.zeEventPoolGetFlags(pool, &mut flags) };
    if result == ZE_RESULT_SUCCESS { Some(flags & HAS_TIMES != 0) } else { None }
}

fn ask_driver(ze: &Loader, event: Event) -> Option<Known> {
    let (mut flags, mut pool) = (0, Default::default());
    // SAFETY: the program is using the event, and the pointer is to a live value.
    if unsafe { ze.zeEventGetCounterBasedFlags(event, &mut flags) } != ZE_RESULT_SUCCESS {
        return None;
    }
    if flags & !COUNTER_LIST_KINDS != 0 {
        return Some(Known::new(flags & COUNTER_HAS_TIMES != 0, true));
    }
    // A counter-based event may have no pool, and the loader would hand on a null one as if it were real.
    // SAFETY: the program is using the event, which is not counter-based and so has a pool.
    if flags != 0 || unsafe { ze.zeEventGetEventPool(event, &mut pool) } != ZE_RESULT_SUCCESS {
        return None;
    }
    Some(Known::new(pool_has_times(ze, pool)?, false))
}
