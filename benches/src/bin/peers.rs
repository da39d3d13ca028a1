//! The peers that need no other process. Each is set up as its documentation says.

use std::cell::RefCell;

use fastrace::collector::{Config, Reporter};
use fastrace::local::LocalParentGuard;
use fastrace::prelude::{LocalSpan, Span, SpanContext, SpanRecord};
use rangemark_benches::Job;
use tracing_subscriber::layer::SubscriberExt;

#[hotpath::measure]
fn measured_by_hotpath() {}

struct Discard;

impl Reporter for Discard {
    fn report(&mut self, _spans: Vec<SpanRecord>) {}
}

/// A local span needs a root, which takes 10,240 of them.
fn fastrace(job: &Job) {
    thread_local!(static ROOT: RefCell<Option<(LocalParentGuard, Span)>> = const { RefCell::new(None) });
    fastrace::set_reporter(Discard, Config::default());
    let pair = |index| {
        if index % 10_000 == 0 {
            ROOT.take();
            let root = Span::root("root", SpanContext::random());
            ROOT.set(Some((root.set_local_parent(), root)));
        }
        let _span = LocalSpan::enter_with_local_parent("step");
    };
    job.time_with_flush(pair, || {
        ROOT.take();
        fastrace::flush();
    });
}

fn main() {
    let job = Job::from_arguments();
    match job.case.as_str() {
        "measureme" => {
            let profiler = measureme::Profiler::new("measureme").unwrap();
            let (kind, name) = (profiler.alloc_string("range"), profiler.alloc_string("step"));
            job.time(|_| {
                drop(profiler.start_recording_interval_event(kind, measureme::EventId::from_label(name), 0))
            });
        }
        "puffin" => {
            puffin::set_scopes_on(true);
            let _kept_in_memory = puffin::GlobalFrameView::default();
            job.time(|index| {
                if index % 10_000 == 0 {
                    puffin::GlobalProfiler::lock().new_frame();
                }
                puffin::profile_scope!("step");
            });
        }
        "hotpath" => {
            let guard = hotpath::HotpathGuardBuilder::new("main").output_path("hotpath.txt").build();
            job.time_with_flush(|_| measured_by_hotpath(), || drop(guard));
        }
        "fastrace" => fastrace(&job),
        "tracing-chrome" => {
            let (layer, guard) = tracing_chrome::ChromeLayerBuilder::new().build();
            tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer)).unwrap();
            job.time_with_flush(|_| drop(tracing::info_span!("step").entered()), || drop(guard));
        }
        other => panic!("no case {other}"),
    }
}
