//! The events and memory that the tracer makes in each of the program's contexts, and reuses.
//!
//! The tracer polls these events, so they must not become counter-based, which some Intel drivers make of an
//! ordinary event on an in-order immediate list (see `ledger`). They never do that to an event whose reset has been
//! appended to a list. So each new event gets such a reset, on a list that is never run.
//!
//! Room in a vector is reserved before the driver is asked for anything, since all that it makes must be destroyed.

use std::ptr::null_mut;

use level_zero_sys::*;

use crate::driver::{TimingError, ZeContext, ZeDevice, ZeEvent, ZeList, ZePool, check};
use crate::handle_map::HandleMap;
use crate::memory;

/// Events in a pool, and buffers in an allocation.
const BATCH: usize = 256;

/// Room for an event's timestamps, in host memory that the device can write. The first two words are a start and an end.
pub(crate) type BufferMemory = *mut [u64; 4];

#[derive(Clone, Copy)]
pub(crate) struct TimestampBuffer {
    pub memory: BufferMemory,
    /// The device signals this when it has written the times.
    pub written: ZeEvent,
}

#[derive(Default)]
struct ContextCache {
    pools: Vec<ZePool>,
    events: Vec<ZeEvent>,
    free_events: Vec<ZeEvent>,
    /// The list that is never run. Null until the first event is made.
    reset_list: ZeList,
    /// The first buffer of each.
    allocations: Vec<BufferMemory>,
    free_memory: Vec<BufferMemory>,
    /// The driver cannot time commands in this context, and a warning has said why.
    has_failed: bool,
}

#[derive(Default)]
pub(crate) struct EventCache(HandleMap<ZeContext, ContextCache>);

impl EventCache {
    /// Whether the driver can make a pool with timestamps in this context.
    pub fn can_time(&mut self, ze: &Loader, context: ZeContext) -> bool {
        let cache = self.of(context);
        if !cache.has_failed && cache.pools.is_empty() {
            if let Err(error) = cache.create_pool(ze, context) {
                error.warn();
                cache.has_failed = true;
            }
        }
        !cache.has_failed
    }

    /// An unsignalled event that holds timestamps, unless there are none to be had. `device` is any in the context.
    pub fn take_event(&mut self, ze: &Loader, context: ZeContext, device: ZeDevice) -> Option<ZeEvent> {
        let cache = self.of(context);
        if cache.has_failed {
            return None;
        }
        if let Some(event) = cache.free_events.pop() {
            return Some(event);
        }
        match cache.create_event(ze, context, device) {
            Ok(event) => Some(event),
            Err(error) => {
                error.warn();
                cache.has_failed = true;
                None
            }
        }
    }

    pub fn take_buffer(
        &mut self,
        ze: &Loader,
        context: ZeContext,
        device: ZeDevice,
    ) -> Option<TimestampBuffer> {
        let cache = self.of(context);
        if cache.free_memory.is_empty() && !cache.has_failed {
            if let Err(error) = cache.allocate(ze, context) {
                error.warn();
                return None;
            }
        }
        let written = self.take_event(ze, context, device)?;
        Some(TimestampBuffer { memory: self.of(context).free_memory.pop()?, written })
    }

    /// Takes back an unsignalled event that no command refers to any more.
    pub fn return_event(&mut self, context: ZeContext, event: ZeEvent) {
        if let Some(cache) = self.0.get_mut(context) {
            memory::push(&mut cache.free_events, event);
        }
    }

    /// Takes back a buffer whose event is unsignalled, and that no command refers to any more.
    pub fn return_buffer(&mut self, context: ZeContext, buffer: TimestampBuffer) {
        if let Some(cache) = self.0.get_mut(context) {
            memory::push(&mut cache.free_events, buffer.written);
            memory::push(&mut cache.free_memory, buffer.memory);
        }
    }

    /// Hands out no more events in this context.
    pub fn disable(&mut self, context: ZeContext) {
        self.of(context).has_failed = true;
    }

    /// Destroys all that was made in a context that the program is about to destroy. Returns the events' handles.
    pub fn destroy(&mut self, ze: &Loader, context: ZeContext) -> Vec<ZeEvent> {
        let Some(cache) = self.0.remove(context) else { return Vec::new() };
        if !cache.reset_list.0.is_null() {
            // SAFETY: the list is the tracer's own, and has never run.
            unsafe { ze.zeCommandListDestroy(cache.reset_list) };
        }
        for &event in &cache.events {
            // SAFETY: the event is the tracer's own, and the device is done with all in this context.
            unsafe { ze.zeEventDestroy(event) };
        }
        for &pool in &cache.pools {
            // SAFETY: the pool is the tracer's own, and its events are gone.
            unsafe { ze.zeEventPoolDestroy(pool) };
        }
        for &allocation in &cache.allocations {
            // SAFETY: the tracer allocated it in this context, where the device writes no more.
            unsafe { ze.zeMemFree(context, allocation.cast()) };
        }
        cache.events
    }

    fn of(&mut self, context: ZeContext) -> &mut ContextCache {
        self.0.get_or_insert_with(context, ContextCache::default)
    }
}

impl ContextCache {
    fn create_pool(&mut self, ze: &Loader, context: ZeContext) -> Result<(), TimingError> {
        memory::reserve(&mut self.pools, 1)?;
        memory::reserve(&mut self.events, BATCH)?;
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
        let desc = ze_event_pool_desc_t { flags, count: BATCH as u32, ..Default::default() };
        let mut pool = ZePool::default();
        // SAFETY: the program is using the context, and the pointers are to live values.
        check("zeEventPoolCreate", unsafe {
            ze.zeEventPoolCreate(context, &desc, 0, null_mut(), &mut pool)
        })?;
        self.pools.push(pool);
        Ok(())
    }

    fn create_event(
        &mut self,
        ze: &Loader,
        context: ZeContext,
        device: ZeDevice,
    ) -> Result<ZeEvent, TimingError> {
        let made = self.events.len();
        if made == self.pools.len() * BATCH {
            self.create_pool(ze, context)?;
        }
        let pool = self.pools[made / BATCH];
        let scope = ZE_EVENT_SCOPE_FLAG_HOST;
        let desc = ze_event_desc_t {
            index: (made % BATCH) as u32,
            signal: scope,
            wait: scope,
            ..Default::default()
        };
        let mut event = ZeEvent::default();
        // SAFETY: the pool is the tracer's own, and this place in it is unused.
        check("zeEventCreate", unsafe { ze.zeEventCreate(pool, &desc, &mut event) })?;
        self.events.push(event);
        // If this fails, the event still gives true times.
        if let Err(error) = self.keep_ordinary(ze, context, device, event) {
            error.warn();
        }
        Ok(event)
    }

    /// Keeps the driver from ever making the event counter-based.
    fn keep_ordinary(
        &mut self,
        ze: &Loader,
        context: ZeContext,
        device: ZeDevice,
        event: ZeEvent,
    ) -> Result<(), TimingError> {
        if self.reset_list.0.is_null() {
            let mut list = ZeList::default();
            // SAFETY: the program is using the context and the device, and the pointers are to live values.
            let result = unsafe { ze.zeCommandListCreate(context, device, &Default::default(), &mut list) };
            check("zeCommandListCreate", result)?;
            self.reset_list = list;
        }
        // SAFETY: both are the tracer's own, the list is open, and the tracer's lock keeps other threads from it.
        let result = unsafe { ze.zeCommandListAppendEventReset(self.reset_list, event) };
        check("zeCommandListAppendEventReset", result)
    }

    fn allocate(&mut self, ze: &Loader, context: ZeContext) -> Result<(), TimingError> {
        memory::reserve(&mut self.allocations, 1)?;
        memory::reserve(&mut self.free_memory, BATCH)?;
        let size = size_of::<[u64; 4]>();
        let mut address = null_mut();
        // SAFETY: the program is using the context, and the pointers are to live values.
        let result =
            unsafe { ze.zeMemAllocHost(context, &Default::default(), BATCH * size, size, &mut address) };
        check("zeMemAllocHost", result)?;
        let first: BufferMemory = address.cast();
        self.allocations.push(first);
        for index in 0..BATCH {
            self.free_memory.push(first.wrapping_add(index));
        }
        Ok(())
    }
}
