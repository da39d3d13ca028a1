//! The events and memory that the tracer makes in each of the program's contexts, and reuses.
//!
//! The tracer polls these events, so they must not become counter-based, which some Intel drivers make of an
//! ordinary event on an in-order immediate list (see `ledger`). They never do that to an event whose reset has been
//! appended to a list. So each new event gets such a reset, on a list that is never run.

use std::ptr::null_mut;

use level_zero_sys::*;

use crate::map::Map;
use crate::{Context, Event, ListHandle, memory, output};

const BATCH: usize = 256;

/// Host memory for the device to write times to. The first two words are a start and an end.
#[derive(Clone, Copy)]
pub(crate) struct Cell(pub *mut [u64; 4]);

// SAFETY: the memory belongs to a context, not to a thread.
unsafe impl Send for Cell {}

/// A cell, and the event that tells when the device has filled it.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub cell: Cell,
    pub filled: Event,
}

#[derive(Default)]
struct Stock {
    pools: Vec<ze_event_pool_handle_t>,
    events: Vec<Event>,
    spare_events: Vec<Event>,
    /// The list that is never run. Null until the first event is made.
    resets: ListHandle,
    blocks: Vec<Cell>,
    spare_cells: Vec<Cell>,
    /// The driver cannot time commands in this context.
    failed: bool,
}

pub(crate) struct Stocks {
    ze: &'static Loader,
    contexts: Map<Context, Stock>,
}

impl Stocks {
    pub fn new(ze: &'static Loader) -> Self {
        Self { ze, contexts: Map::default() }
    }

    /// Whether the driver can make a pool with timestamps in this context.
    pub fn can_time(&mut self, context: Context) -> bool {
        let stock = self.contexts.entry(context).or_default();
        if !stock.failed && stock.pools.is_empty() {
            stock.failed = stock.make_pool(self.ze, context).is_none();
        }
        !stock.failed
    }

    /// An unsignalled event that holds timestamps. `device` is any in the context.
    pub fn event(&mut self, context: Context, device: ze_device_handle_t) -> Option<Event> {
        let stock = self.contexts.entry(context).or_default();
        if stock.failed {
            return None;
        }
        let event = stock.spare_events.pop().or_else(|| stock.make_event(self.ze, context, device));
        stock.failed = event.is_none();
        event
    }

    pub fn probe(&mut self, context: Context, device: ze_device_handle_t) -> Option<Probe> {
        let stock = self.contexts.entry(context).or_default();
        if stock.spare_cells.is_empty() && !stock.failed {
            stock.make_cells(self.ze, context)?;
        }
        let filled = self.event(context, device)?;
        Some(Probe { cell: self.contexts.get_mut(&context)?.spare_cells.pop()?, filled })
    }

    /// Takes back an unsignalled event, and a cell, that no command refers to any more.
    pub fn put_back(&mut self, context: Context, event: Event, cell: Option<Cell>) {
        if let Some(stock) = self.contexts.get_mut(&context) {
            memory::push(&mut stock.spare_events, event);
            if let Some(cell) = cell {
                memory::push(&mut stock.spare_cells, cell);
            }
        }
    }

    pub fn give_up(&mut self, context: Context) {
        self.contexts.entry(context).or_default().failed = true;
    }

    /// Destroys all that was made in a context, and returns the events' handles.
    pub fn destroy(&mut self, context: Context) -> Vec<Event> {
        let stock = self.contexts.remove(&context).unwrap_or_default();
        // SAFETY: these are the tracer's own. The program is about to destroy the context, so the device is
        // done with them.
        unsafe {
            if !stock.resets.0.is_null() {
                self.ze.zeCommandListDestroy(stock.resets);
            }
            stock.events.iter().for_each(|&event| _ = self.ze.zeEventDestroy(event));
            stock.pools.iter().for_each(|&pool| _ = self.ze.zeEventPoolDestroy(pool));
            stock.blocks.iter().for_each(|block| _ = self.ze.zeMemFree(context, block.0.cast()));
        }
        stock.events
    }
}

impl Stock {
    fn make_pool(&mut self, ze: &Loader, context: Context) -> Option<()> {
        // The room comes first, since what the driver makes must be remembered, to be destroyed.
        if !memory::reserve(&mut self.pools, 1) || !memory::reserve(&mut self.events, BATCH) {
            return None;
        }
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
        let desc = ze_event_pool_desc_t { flags, count: BATCH as u32, ..Default::default() };
        let mut pool = Default::default();
        // SAFETY: the program is using the context, and the pointers are to live values.
        let result = unsafe { ze.zeEventPoolCreate(context, &desc, 0, null_mut(), &mut pool) };
        output::check("zeEventPoolCreate", result)?;
        self.pools.push(pool);
        Some(())
    }

    fn make_event(&mut self, ze: &Loader, context: Context, device: ze_device_handle_t) -> Option<Event> {
        if self.events.len() == self.pools.len() * BATCH {
            self.make_pool(ze, context)?;
        }
        let index = self.events.len() % BATCH;
        let scope = ZE_EVENT_SCOPE_FLAG_HOST;
        let desc = ze_event_desc_t { index: index as u32, signal: scope, wait: scope, ..Default::default() };
        let mut event = Event::default();
        // SAFETY: the pool is the tracer's own, and this place in it is unused.
        output::check("zeEventCreate", unsafe { ze.zeEventCreate(*self.pools.last()?, &desc, &mut event) })?;
        self.events.push(event);
        self.keep_ordinary(ze, context, device, event);
        Some(event)
    }

    /// If this fails, the event still gives true times.
    fn keep_ordinary(&mut self, ze: &Loader, context: Context, device: ze_device_handle_t, event: Event) {
        if self.resets.0.is_null() {
            let mut list = ListHandle::default();
            // SAFETY: the program is using the context and the device, and the pointers are to live values.
            let result = unsafe { ze.zeCommandListCreate(context, device, &Default::default(), &mut list) };
            if output::check("zeCommandListCreate", result).is_none() {
                return;
            }
            self.resets = list;
        }
        // SAFETY: both are the tracer's own, the list is open, and the tracer's lock keeps other threads from it.
        let result = unsafe { ze.zeCommandListAppendEventReset(self.resets, event) };
        output::check("zeCommandListAppendEventReset", result);
    }

    fn make_cells(&mut self, ze: &Loader, context: Context) -> Option<()> {
        if !memory::reserve(&mut self.blocks, 1) || !memory::reserve(&mut self.spare_cells, BATCH) {
            return None;
        }
        let (size, mut block) = (size_of::<[u64; 4]>(), null_mut());
        // SAFETY: the program is using the context, and the pointers are to live values.
        let result =
            unsafe { ze.zeMemAllocHost(context, &Default::default(), BATCH * size, size, &mut block) };
        output::check("zeMemAllocHost", result)?;
        let block = Cell(block.cast());
        self.blocks.push(block);
        self.spare_cells.extend((0..BATCH).map(|index| Cell(block.0.wrapping_add(index))));
        Some(())
    }
}
