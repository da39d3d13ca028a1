//! What `record --sample` would be allowed to do.

use crate::commands::doctor::checklist::Checklist;

pub fn check(checklist: &mut Checklist) {
    match rangemark_sampler::check_perf_events() {
        Ok(true) => checklist.note("`record --sample` can sample running code, and its time in the kernel"),
        Ok(false) => checklist.note(
            "`record --sample` can sample running code; its time in the kernel needs kernel.perf_event_paranoid=1",
        ),
        Err(why) => checklist.note(format_args!("`record --sample` cannot sample running code: {why}")),
    }
}
