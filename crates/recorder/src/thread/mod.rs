//! What the recorder has for each thread: its open ranges, its buffer, and the pool that these come from.
//!
//! Each module uses only those before it: `range_stack`, `state`, `blocks`, `pool`.

mod blocks;
mod pool;
mod range_stack;
mod state;

pub(crate) use pool::ThreadPool;
pub(crate) use range_stack::{OpenRangeEntry, StackName, is_lane};
pub(crate) use state::{RangeTag, ThreadState};
