//! What stands for a check of something that only Linux has.

use crate::commands::doctor::checklist::Checklist;

pub fn say_so(checklist: &mut Checklist) {
    checklist.note("it is only for Linux");
}
