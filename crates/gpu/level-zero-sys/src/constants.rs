//! Structure types, flags and enumerators. Level Zero's enumerations are all 32 bits wide.

macro_rules! constants {
    ($(#[doc = $doc:literal] $name:ident = $value:literal;)*) => {
        $(
            #[doc = $doc]
            pub const $name: u32 = $value;
        )*

        #[cfg(test)]
        pub(crate) const CONSTANTS: &[(&str, u32)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    /// Asks for `timerResolution` in ticks per second, not in whole nanoseconds per tick.
    ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 = 0x2_0006;
    /// In an event pool's `pNext` chain: its events are counter-based.
    ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC = 0x2_0014;
    /// In a list's `pNext` chain: its commands can be changed after it is closed.
    ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC = 0x2_0016;

    /// The queue group runs kernels.
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1;
    /// Each command of the immediate list starts when the one before has ended.
    ZE_COMMAND_QUEUE_FLAG_IN_ORDER = 2;
    /// Each command of the list starts when the one before has ended.
    ZE_COMMAND_LIST_FLAG_IN_ORDER = 8;
    /// The list can be cloned once it is closed.
    ZE_COMMAND_LIST_FLAG_EXP_CLONEABLE = 16;

    /// The host can wait on the pool's events and query them.
    ZE_EVENT_POOL_FLAG_HOST_VISIBLE = 1;
    /// The pool can be shared with other processes.
    ZE_EVENT_POOL_FLAG_IPC = 2;
    /// The pool's events hold the device times of the command that signals them.
    ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP = 4;
    /// The pool's events hold those times on the host's clock as well.
    ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP = 8;
    /// Signalling the event makes the device's writes visible to the host.
    ZE_EVENT_SCOPE_FLAG_HOST = 4;
    /// The counter-based event holds device times.
    ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP = 16;
    /// The counter-based event holds those times on the host's clock as well.
    ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP = 32;

    /// Memory from `zeMemAllocHost`.
    ZE_MEMORY_TYPE_HOST = 1;
    /// Memory from `zeMemAllocDevice`.
    ZE_MEMORY_TYPE_DEVICE = 2;
    /// Memory from `zeMemAllocShared`.
    ZE_MEMORY_TYPE_SHARED = 3;
    /// The program's own memory, mapped for the device.
    ZE_MEMORY_TYPE_HOST_IMPORTED = 4;

    /// Registers a callback that runs before the driver's function.
    ZEL_REGISTER_PROLOGUE = 0;
    /// Registers a callback that runs after the driver's function.
    ZEL_REGISTER_EPILOGUE = 1;
}
