//! The page that hands a trace to Perfetto's UI, in a frame.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use axum::http::{Uri, header};
use axum::response::Html;
use axum::routing::get;
use axum::{Json, Router};
use futures_util::stream;
use rangemark_trace::sys::FileAt;
use serde_json::json;
use tower_http::services::ServeDir;

use crate::assets;

/// Where Perfetto's UI is.
pub enum PerfettoUi {
    Hosted(Uri),
    Folder(PathBuf),
}

impl PerfettoUi {
    pub fn parse(text: &str) -> Result<Self> {
        if text.starts_with("https://") || text.starts_with("http://") {
            return Ok(Self::Hosted(text.parse().with_context(|| format!("{text} is no valid address"))?));
        }
        let folder = PathBuf::from(text);
        ensure!(folder.join("index.html").is_file(), "{text} has no index.html, and is no http(s) address");
        Ok(Self::Folder(folder))
    }

    /// A copy of the UI needs much, but gets nothing from elsewhere.
    pub(super) fn policy(&self) -> String {
        match self {
            Self::Hosted(url) => format!(
                "default-src 'self' data:; frame-src {}://{}; frame-ancestors 'none'",
                url.scheme_str().unwrap_or_default(),
                url.authority().map_or("", |authority| authority.as_str())
            ),
            Self::Folder(_) => {
                "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'self'".into()
            }
        }
    }
}

/// `trace` is in Perfetto's format.
pub fn routes(ui: &PerfettoUi, title: &str, trace: File) -> Router {
    let trace = Arc::new(trace);
    let send_trace = move || async move { Body::from_stream(stream::iter(chunks(trace))) };
    let router = Router::new()
        .route("/", get(Html(assets::PERFETTO_PAGE)))
        .route("/style.css", get(([(header::CONTENT_TYPE, "text/css")], assets::style())))
        .route("/perfetto.js", get(([(header::CONTENT_TYPE, "text/javascript")], assets::PERFETTO_SCRIPT)))
        .route("/trace.pftrace", get(send_trace));
    let (router, address) = match ui {
        PerfettoUi::Hosted(url) => (router, url.to_string()),
        PerfettoUi::Folder(folder) => (router.nest_service("/ui", ServeDir::new(folder)), "ui/".into()),
    };
    router.route("/settings", get(Json(json!({ "ui": address, "title": title }))))
}

/// It reads by offset, since every request for the file shares one position.
fn chunks(file: Arc<File>) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    const CHUNK_BYTES: u64 = 1 << 20;
    let length = file.metadata().map_or(0, |metadata| metadata.len());
    (0..length).step_by(CHUNK_BYTES as usize).map(move |offset| {
        let mut chunk = vec![0; CHUNK_BYTES.min(length - offset) as usize];
        file.read_exact_at(&mut chunk, offset).map(|()| chunk)
    })
}
