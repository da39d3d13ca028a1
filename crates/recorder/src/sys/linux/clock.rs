//! The kernel's opinion of the CPU's counter.

use crate::sys::counter::is_invariant;

/// Whether the CPU's counter runs at one rate and agrees between cores.
pub(crate) fn is_counter_stable() -> bool {
    if !cfg!(target_arch = "x86_64") {
        return is_invariant();
    }
    if lists_tsc(c"/sys/devices/system/clocksource/clocksource0/current_clocksource") {
        return true;
    }
    // The kernel withdraws a counter that it finds unstable. Virtual machines often prefer another source while the
    // counter is fine, and then the CPU must vouch for its rate.
    lists_tsc(c"/sys/devices/system/clocksource/clocksource0/available_clocksource") && is_invariant()
}

fn lists_tsc(file: &std::ffi::CStr) -> bool {
    let mut buffer = [0; 256];
    let Ok(sources) = super::file::read_small(file, &mut buffer) else { return false };
    let mut rest = sources.trim_ascii();
    while let Some((source, after)) = crate::bytes::split_once(rest, b' ') {
        if matches!(source, b"tsc") {
            return true;
        }
        rest = after;
    }
    matches!(rest, b"tsc")
}
