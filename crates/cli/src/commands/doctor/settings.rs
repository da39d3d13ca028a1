//! The variables, and the place that they send a trace to.

use std::path::{self, Path};

use rangemark_recorder::folder::{self, PathText, TemplateValues};
use rangemark_recorder::{Settings, env};
use rangemark_trace::sys::os_str;

use super::checklist::Checklist;
use crate::sys;
use crate::system::c_path;

pub fn check(checklist: &mut Checklist) {
    checklist.note(format_args!("rangemark {}", env!("CARGO_PKG_VERSION")));
    let mut variables: Vec<_> = std::env::vars_os().collect();
    variables.retain(|(name, _)| name.as_encoded_bytes().starts_with(b"RANGEMARK"));
    variables.sort();
    for (name, value) in variables {
        checklist.note(format_args!("{}={}", name.to_string_lossy(), value.to_string_lossy()));
    }
    let settings = Settings::DEFAULT.overlaid(env, |wrong| checklist.problem(wrong));
    checklist.note(if settings.modes.off {
        "everything is off, the collector included"
    } else if settings.modes.record {
        "an annotated program records"
    } else {
        "an annotated program feeds the profilers below; `rangemark record` or RANGEMARK=record makes it record"
    });
    check_folder(settings.output, checklist);
}

fn check_folder(output: &[u8], checklist: &mut Checklist) {
    let mut expanded = PathText::new();
    let template = if output.is_empty() { folder::DEFAULT_ROOT.as_bytes() } else { output };
    folder::expand(
        template,
        TemplateValues { program: b"PROGRAM", pid: std::process::id(), start_time: 0 },
        &mut expanded,
    );
    let shown = Path::new(os_str(template)).display();
    match free_bytes(Path::new(os_str(expanded.as_bytes()))) {
        Ok(free) => checklist.note(format_args!("traces go to {shown}, where {} MiB are free", free >> 20)),
        Err(error) if output.is_empty() => {
            checklist.note(format_args!(
                "traces go to the temporary folder, since {shown} cannot be made: {error}"
            ));
        }
        Err(error) => checklist.problem(format_args!("traces cannot go to {shown}: {error}")),
    }
}

/// In the folder, or in the nearest one above it that exists, if that can be written. It creates nothing.
fn free_bytes(folder: &Path) -> std::io::Result<u64> {
    let folder = path::absolute(folder)?;
    let existing = folder.ancestors().find(|above| above.exists()).unwrap_or(&folder).join(".");
    sys::check_writable(&existing)?;
    Ok(rangemark_recorder::free_bytes_in(&c_path(&existing)?))
}
