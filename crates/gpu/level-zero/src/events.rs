//! Which of the program's events hold timestamps.
//!
//! The program reads the times of the command that signals such an event, so the event must stay on that command.
//! The answer comes from the call that made the event, since only the newest drivers can be asked afterwards.

use level_zero_sys::*;

use crate::driver::{ZeEvent, ZePool};
use crate::handle_map::HandleMap;
use crate::warning::warn;

const POOL_TIMESTAMPS: u32 = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
const COUNTER_TIMESTAMPS: u32 =
    ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;
/// The flags for immediate and for regular lists: all that a counter-based event from a pool reports.
const COUNTER_LIST_KINDS: u32 = 3;

/// The start of `ze_event_counter_based_desc_t`, and of Intel's `zex_counter_based_event_desc_t`.
#[repr(C)]
pub(crate) struct CounterBasedDesc {
    base: ze_base_desc_t,
    flags: u32,
}

/// Who wanted an event to hold timestamps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimestampsFor {
    Nobody,
    /// The tracer added them to its pool, so the program does not read them.
    Tracer,
    Program,
}

pub(crate) struct EventInfo {
    pub timestamps: TimestampsFor,
    /// The program has made it counter-based, or may have.
    pub is_counter_based: bool,
    /// The generation of the regular list in which a command signals it, with no snapshot after.
    pub signalled_in: Option<u64>,
    /// Null unless the tracer saw the pool being made.
    pool: ZePool,
}

impl EventInfo {
    fn new(has_timestamps: bool, is_counter_based: bool) -> Self {
        let timestamps = if has_timestamps { TimestampsFor::Program } else { TimestampsFor::Nobody };
        Self { timestamps, is_counter_based, signalled_in: None, pool: ZePool::default() }
    }
}

/// How a pool was made.
#[derive(Clone, Copy)]
pub(crate) struct PoolFlags {
    /// What the program asked for.
    pub asked: u32,
    /// What the driver was given.
    pub given: u32,
    pub is_counter_based: bool,
}

struct PoolInfo {
    flags: PoolFlags,
    live_events: usize,
}

/// The flags that give a pool timestamps which the host can read, unless it has them or cannot take them.
pub(crate) fn with_timestamps(flags: u32, is_counter_based: bool) -> Option<u32> {
    if is_counter_based || flags & ZE_EVENT_POOL_FLAG_IPC != 0 {
        return None;
    }
    let mut wanted = flags | ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
    if flags & POOL_TIMESTAMPS == 0 {
        wanted |= ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    }
    if wanted == flags { None } else { Some(wanted) }
}

#[derive(Default)]
pub(crate) struct ProgramEvents {
    pools: HandleMap<ZePool, PoolInfo>,
    events: HandleMap<ZeEvent, EventInfo>,
}

impl ProgramEvents {
    pub fn add_pool(&mut self, pool: ZePool, flags: PoolFlags) {
        self.pools.insert(pool, PoolInfo { flags, live_events: 0 });
    }

    pub fn pool_flags(&self, pool: ZePool) -> Option<PoolFlags> {
        Some(self.pools.get(pool)?.flags)
    }

    /// The program has just made an event in a pool.
    pub fn add(&mut self, ze: &Loader, event: ZeEvent, pool: ZePool) {
        self.remove(event);
        let Some(PoolInfo { flags, live_events }) = self.pools.get_mut(pool) else {
            // The pool is older than the tracer, or another process's.
            if let Some(has_timestamps) = query_pool_timestamps(ze, pool) {
                self.events.insert(event, EventInfo::new(has_timestamps, true));
            }
            return;
        };
        *live_events += 1;
        let mut info = EventInfo::new(flags.asked & POOL_TIMESTAMPS != 0, flags.is_counter_based);
        info.pool = pool;
        if (flags.given ^ flags.asked) & POOL_TIMESTAMPS != 0 {
            info.timestamps = TimestampsFor::Tracer;
        }
        self.events.insert(event, info);
    }

    /// The program has just made an event with no pool. Without a descriptor, it has no timestamps.
    pub fn add_counter_based(&mut self, event: ZeEvent, desc: Option<&CounterBasedDesc>) {
        self.remove(event);
        let has_timestamps = matches!(desc, Some(desc) if desc.flags & COUNTER_TIMESTAMPS != 0);
        self.events.insert(event, EventInfo::new(has_timestamps, true));
    }

    /// What is known of an event that the program is using. If its creation was not seen, the driver is asked.
    pub fn get(&mut self, ze: &Loader, event: ZeEvent) -> &mut EventInfo {
        self.events.get_or_insert_with(event, || {
            if let Some(info) = query_event(ze, event) {
                return info;
            }
            warn(format_args!(
                "the tracer did not see a Level Zero event being made, and the driver cannot describe it: if \
                 the program reads timestamps from that event, they are not those of its command"
            ));
            EventInfo::new(false, true)
        })
    }

    pub fn remove(&mut self, event: ZeEvent) {
        let Some(info) = self.events.remove(event) else { return };
        if let Some(pool) = self.pools.get_mut(info.pool) {
            pool.live_events = pool.live_events.saturating_sub(1);
        }
    }

    /// Forgets a pool, and calls `on_left` with each event that the program left in it.
    pub fn remove_pool(&mut self, pool: ZePool, mut on_left: impl FnMut(ZeEvent)) {
        let Some(PoolInfo { live_events: 1.., .. }) = self.pools.remove(pool) else { return };
        for position in (0..self.events.entries().len()).rev() {
            let (event, ref info) = self.events.entries()[position];
            if info.pool == pool {
                self.events.remove(event);
                on_left(event);
            }
        }
    }

    /// Keeps only the pools.
    pub fn forget_events(&mut self) {
        self.events = HandleMap::default();
    }
}

/// Whether a pool's events hold timestamps, if the driver can say.
fn query_pool_timestamps(ze: &Loader, pool: ZePool) -> Option<bool> {
    let mut flags = 0;
    // SAFETY: the program is using the pool, or an event of it, and the pointer is to a live value.
    let result = unsafe { ze.zeEventPoolGetFlags(pool, &mut flags) };
    if result == ZE_RESULT_SUCCESS { Some(flags & POOL_TIMESTAMPS != 0) } else { None }
}

fn query_event(ze: &Loader, event: ZeEvent) -> Option<EventInfo> {
    let mut flags = 0;
    // SAFETY: the program is using the event, and the pointer is to a live value.
    if unsafe { ze.zeEventGetCounterBasedFlags(event, &mut flags) } != ZE_RESULT_SUCCESS {
        return None;
    }
    if flags & !COUNTER_LIST_KINDS != 0 {
        return Some(EventInfo::new(flags & COUNTER_TIMESTAMPS != 0, true));
    }
    // A counter-based event may have no pool, and the loader would hand on a null one as if it were real.
    if flags != 0 {
        return None;
    }
    let mut pool = ZePool::default();
    // SAFETY: the program is using the event, which is not counter-based and so has a pool.
    if unsafe { ze.zeEventGetEventPool(event, &mut pool) } != ZE_RESULT_SUCCESS {
        return None;
    }
    Some(EventInfo::new(query_pool_timestamps(ze, pool)?, false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_gets_only_the_flags_that_it_lacks_and_can_take() {
        let visible = ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
        let plain = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
        let mapped = ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP;
        assert_eq!(with_timestamps(0, false), Some(visible | plain));
        assert_eq!(with_timestamps(mapped, false), Some(visible | mapped));
        assert_eq!(with_timestamps(visible | plain, false), None);
        assert_eq!(with_timestamps(ZE_EVENT_POOL_FLAG_IPC, false), None);
        assert_eq!(with_timestamps(0, true), None);
    }
}
