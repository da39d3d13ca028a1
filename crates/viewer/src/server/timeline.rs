//! The viewer's page, and the questions that it asks. Each is JSON, posted to a path of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use anyhow::Result;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use rangemark_trace::Selection;
use rangemark_trace::chunks::ExportInput;
use rangemark_trace::stats::Metric;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::session::{Indexed, Session};
use crate::assets;
use crate::index::{CallAddress, EventAddress, SearchRequest, TileRequest};
use crate::input::Input;
use crate::summary::{Summary, SummaryOptions};

pub const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
                          base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(Deserialize)]
struct StatusRequest {
    wants_newer: bool,
}

#[derive(Deserialize)]
struct SummaryRequest {
    /// `None` is the whole trace.
    stretch: Option<(f64, f64)>,
}

pub fn routes(session: Arc<Session>) -> Router {
    let status = |State(session): State<Arc<Session>>, Json(request): Json<StatusRequest>| async move {
        respond(session.status(request.wants_newer))
    };
    Router::new()
        .route("/", get(Html(assets::VIEWER_PAGE)))
        .route("/style.css", get(([(header::CONTENT_TYPE, "text/css")], assets::style())))
        .route("/viewer.js", get(([(header::CONTENT_TYPE, "text/javascript")], assets::viewer_script())))
        .route("/status", post(status))
        .route("/layout", question(layout))
        .route(
            "/tile",
            question(|shown, request: TileRequest, _| shown.index.tile(&shown.input.trace, &request)),
        )
        .route("/event", question(event))
        .route("/call", question(call))
        .route("/search", question(search))
        .route("/summary", question(summary))
        .with_state(session)
}

type Cancelled = Arc<AtomicBool>;

/// A handler is dropped when its browser stops waiting.
struct CancelOnDrop(Cancelled);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Each is answered on a thread of its own, so that a summary does not hold up a picture.
fn question<Q, A>(answer: fn(&Indexed, Q, Cancelled) -> Result<A>) -> MethodRouter<Arc<Session>>
where
    Q: DeserializeOwned + Send + 'static,
    A: Serialize + 'static,
{
    post(move |State(session): State<Arc<Session>>, Json(request): Json<Q>| async move {
        let guard = CancelOnDrop(Cancelled::default());
        let cancelled = Arc::clone(&guard.0);
        let work = move || respond(session.current().and_then(|shown| answer(&shown, request, cancelled)));
        tokio::task::spawn_blocking(work).await.unwrap_or_else(|panic| respond::<()>(Err(panic.into())))
    })
}

fn respond<A: Serialize>(answer: Result<A>) -> Response {
    match answer {
        Ok(answer) => Json(answer).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
    }
}

fn layout(Indexed { input, index }: &Indexed, (): (), _: Cancelled) -> Result<Value> {
    Ok(index.layout(&input.trace, &input.selection, None))
}

fn event(Indexed { input, index }: &Indexed, address: EventAddress, _: Cancelled) -> Result<Option<Value>> {
    index.event_at(&input.trace, &address)?.map(|found| index.details(&input.trace, &found)).transpose()
}

fn call(Indexed { input, index }: &Indexed, address: CallAddress, _: Cancelled) -> Result<Option<Value>> {
    index.find_call(&input.trace, &address)?.map(|found| index.details(&input.trace, &found)).transpose()
}

fn search(Indexed { input, index }: &Indexed, request: SearchRequest, _: Cancelled) -> Result<Value> {
    let (matches, found) = index.find_next(&input.trace, &request)?;
    Ok(
        json!({ "matches": matches, "found": found.map(|found| index.details(&input.trace, &found)).transpose()? }),
    )
}

fn summary(shown: &Indexed, request: SummaryRequest, cancelled: Cancelled) -> Result<Summary> {
    let Input { trace, selection, samples, .. } = &shown.input;
    let mut selection = Selection { cancelled, ..selection.clone() };
    if let Some((from, to)) = request.stretch {
        selection = shown.index.stretch(trace, &selection, from, to)?;
    }
    let options = SummaryOptions { sort: Some(Metric::Total), ..SummaryOptions::default() };
    Summary::read(
        ExportInput { trace, selection: &selection, progress: &AtomicU64::new(0) },
        samples.as_ref(),
        &options,
    )
}
