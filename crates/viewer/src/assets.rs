//! The files of `web/`, inside the executable.
//!
//! The scripts are modules, so that they can be type-checked, but a report must be one file and building must need no
//! Node. So a page's modules are joined into one, in an order in which each follows those that it imports. No two of
//! them may declare the same name.

macro_rules! web {
    ($($file:literal),* $(,)?) => {
        [$(include_str!(concat!("../web/", $file))),*]
    };
}

const SHARED: &[&str] = &web![
    "dom.js",
    "format.js",
    "glob.js",
    "boxes.js",
    "viewport.js",
    "rows.js",
    "palette.js",
    "draw-lanes.js",
    "draw-frame.js",
    "overview.js",
    "labels.js",
    "timeline.js",
    "timeline-state.js",
    "gestures.js",
    "inspector.js",
    "tables.js",
    "flame.js",
    "gpu.js",
    "address.js",
    "toolbar.js",
    "explorer.js",
];

const STYLES: &[&str] = &web![
    "style/base.css",
    "style/toolbar.css",
    "style/timeline.css",
    "style/summary.css",
    "style/panels.css",
    "style/viewer.css",
    "style/report.css",
];

pub const VIEWER_PAGE: &str = include_str!("../web/viewer.html");
pub const REPORT_PAGE: &str = include_str!("../web/report.html");
pub const PERFETTO_PAGE: &str = include_str!("../web/perfetto.html");
pub const PERFETTO_SCRIPT: &str = include_str!("../web/perfetto.js");

pub fn style() -> String {
    STYLES.concat()
}

pub fn viewer_script() -> String {
    joined(&web!["served.js", "viewer.js"])
}

pub fn report_script() -> String {
    joined(&web!["embedded.js", "report.js"])
}

fn joined(own: &[&str]) -> String {
    let mut script = String::new();
    let mut is_in_import = false;
    for line in SHARED.iter().chain(own).flat_map(|module| module.split_inclusive('\n')) {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.trim_end().ends_with(';');
        } else {
            script += line.strip_prefix("export ").unwrap_or(line);
        }
    }
    script
}
