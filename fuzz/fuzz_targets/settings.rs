//! The input's lines are the values of the variables, in the order in which they are read.
#![no_main]

use std::cell::RefCell;

use rangemark_recorder::folder::{self, PathText, TemplateValues};
use rangemark_recorder::{Settings, filter, launcher, limits};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let lines = RefCell::new(input.split(|&byte| byte == b'\n').cycle());
    let env = |_: &_| lines.borrow_mut().next();
    let settings = Settings::DEFAULT.overlaid(env, |wrong| assert!(wrong.to_string().len() < 600));
    assert!(
        settings.max_size > 0 && settings.keep_last != Some(0) && settings.filter.len() < limits::PATH_BYTES
    );
    assert!(!(settings.modes.off && settings.modes.record));
    filter::admits(settings.filter, &[settings.output, input]);
    assert!(filter::glob(b"*", input));
    launcher::rank(env);
    assert!(launcher::job(env).is_none_or(|job| !job.as_bytes().contains(&b'/')));
    folder::expand(
        settings.output,
        TemplateValues { program: input, pid: 1, start_time: 1 << 31 },
        &mut PathText::new(),
    );
});
