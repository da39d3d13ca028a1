//! Listening, and what every request and reply must have.
//!
//! The other users of a login node can reach loopback too, so every path starts with a secret. They can also read every
//! command line, so a browser is started on a private file that leads to the address. A web page could point its own name
//! at loopback, so `Host` must be one of loopback's.

use std::fs::File;
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Component;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use rangemark_trace::lock;
use tempfile::TempPath;

use super::perfetto::{self, PerfettoUi};
use super::session::{OpenTrace, Session};
use super::timeline;
use crate::input::Input;

/// With any port, since `ssh -L` may change that.
const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'-').remove(b'.');

pub struct Server {
    listener: TcpListener,
    /// What the path of every request must start with.
    secret: String,
    /// It is removed when it has led a browser here.
    opener: Option<TempPath>,
}

impl Server {
    /// Port 0 is any free one.
    pub fn listen(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(|error| anyhow!("cannot make a secret: {error}"))?;
        Ok(Self { listener, secret: format!("/{:032x}/", u128::from_ne_bytes(random)), opener: None })
    }

    pub fn port(&self) -> u16 {
        self.listener.local_addr().map_or(0, |address| address.port())
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port(), self.secret)
    }

    /// An address that may stand in a command line: that of a file which only this user can read.
    pub fn public_url(&mut self) -> Result<String> {
        let mut file = tempfile::Builder::new().prefix("rangemark-view-").suffix(".html").tempfile()?;
        write!(
            file,
            "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url={}\"><title>rangemark</title>",
            self.url()
        )?;
        let mut url = String::from("file://");
        for part in file.path().components().filter(|part| *part != Component::RootDir) {
            url += &format!("/{}", percent_encode(part.as_os_str().as_encoded_bytes(), ESCAPED_IN_PATH));
        }
        self.opener = Some(file.into_temp_path());
        Ok(url)
    }

    /// Serves our own timeline until the process is ended.
    pub fn serve_timeline(self, input: Input, reopen: OpenTrace) -> Result<()> {
        self.serve(timeline::routes(Session::start(input, reopen)?), timeline::POLICY)
    }

    /// The same for a file in Perfetto's format.
    pub fn serve_perfetto(self, ui: &PerfettoUi, title: &str, trace: File) -> Result<()> {
        self.serve(perfetto::routes(ui, title, trace), &ui.policy())
    }

    fn serve(self, routes: Router, policy: &str) -> Result<()> {
        let opener = Arc::new(Mutex::new(self.opener));
        let routes = routes.route_layer(middleware::map_request(move |request: Request| {
            lock(&opener).take();
            async { request }
        }));
        let policy = HeaderValue::from_str(policy)?;
        let guard = move |request, next| guarded(request, next, policy.clone());
        let app = Router::new().nest(&self.secret, routes).layer(middleware::from_fn(guard));

        self.listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let listener = tokio::net::TcpListener::from_std(self.listener)?;
            // Otherwise the end of a reply may wait 40 ms for an acknowledgement.
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            Ok(axum::serve(listener, app).await?)
        })
    }
}

async fn guarded(request: Request, next: Next, policy: HeaderValue) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let mut response = match host {
        Some(host) if LOOPBACK_NAMES.contains(&host.host()) => next.run(request).await,
        _ => (StatusCode::FORBIDDEN, "rangemark view answers only as 127.0.0.1 or localhost").into_response(),
    };
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
    ]);
    response
}
