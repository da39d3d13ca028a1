//! The peers that need no other process. Each is set up as its documentation says.

use rangemark_benches::Job;
use tracing_subscriber::layer::SubscriberExt;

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
        "tracing-chrome" => {
            let (layer, guard) = tracing_chrome::ChromeLayerBuilder::new().build();
            tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer)).unwrap();
            job.time_with_flush(|_| drop(tracing::info_span!("step").entered()), || drop(guard));
        }
        other => panic!("no case {other}"),
    }
}
