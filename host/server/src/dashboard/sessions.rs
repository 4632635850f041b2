//! Signing in. The cookie is not the token: browsers send a host's cookies to all of its ports.

use std::collections::VecDeque;
use std::sync::Mutex;

use axum::extract::rejection::FormRejection;
use axum::extract::{DefaultBodyLimit, Form, FromRequest, FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;

use super::{TABS, frame};
use crate::access::{self, Caller, Right};
use crate::http::{App, admit};

const COOKIE: &str = "heddle-session";

/// A further one ends the oldest.
const MAX_SESSIONS: usize = 1024;

/// Anyone can send this form, so it gets little room and little time.
const MAX_FORM: usize = 1024;
const FORM_TIME: std::time::Duration = std::time::Duration::from_secs(10);

/// The hash of each session's cookie, and that of its token.
#[derive(Default)]
pub(crate) struct Sessions(Mutex<VecDeque<(String, String)>>);

impl Sessions {
    fn all(&self) -> std::sync::MutexGuard<'_, VecDeque<(String, String)>> {
        self.0.lock().expect("no holder panics")
    }
}

fn session(headers: &HeaderMap) -> Option<String> {
    let mut cookies = headers
        .get_all(header::COOKIE)
        .into_iter()
        .flat_map(|it| it.to_str().unwrap_or_default().split(';'));
    cookies.find_map(|it| it.trim().strip_prefix(COOKIE)?.strip_prefix('=')).map(access::hash)
}

/// Someone who may read the cluster, by a session or by a bearer token.
pub(super) struct Viewer(pub(super) Caller);

impl FromRequestParts<App> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Response> {
        let token = session(&parts.headers)
            .and_then(|own| Some(app.sessions.all().iter().find(|(it, _)| *it == own)?.1.clone()));
        let caller = match (Caller::from_request_parts(parts, app).await, token) {
            (Err(_), Some(hash)) => admit(parts, app, &hash),
            (bearer, _) => bearer,
        };
        match caller.and_then(|caller| caller.require(Right::ReadAll).map(|()| caller)) {
            Ok(caller) => Ok(Self(caller)),
            Err(error) if error.status == StatusCode::UNAUTHORIZED => Err(form(error.status, None)),
            Err(error) => Err(form(error.status, Some(&error.message))),
        }
    }
}

fn form(status: StatusCode, complaint: Option<&str>) -> Response {
    let content = html! {
        h1 { "Sign in" }
        @if let Some(complaint) = complaint { p.alert { (complaint) } }
        form.search method="post" action="/login" {
            input type="password" name="token" aria-label="Token" placeholder="A viewer's or an admin's token" autofocus;
            button { "Sign in" }
        }
    };
    frame(status, None, &content)
}

#[derive(Deserialize)]
struct Login {
    token: String,
    /// The page to go on to.
    next: Option<String>,
}

pub(super) async fn sign_in(State(app): State<App>, mut request: Request) -> Response {
    DefaultBodyLimit::max(MAX_FORM).apply(&mut request);
    let login = tokio::time::timeout(FORM_TIME, Form::<Login>::from_request(request, &())).await;
    let Ok(Ok::<_, FormRejection>(Form(Login { token, next }))) = login else {
        return form(StatusCode::UNAUTHORIZED, None);
    };
    let Ok(caller) = app.engine.shared.caller(&access::hash(token.trim())) else {
        return form(
            StatusCode::UNAUTHORIZED,
            Some("The token is unknown, has expired, or has been revoked."),
        );
    };
    let secret = match caller.require(Right::ReadAll).and_then(|()| access::new_secret()) {
        Ok(secret) => secret,
        Err(error) => return form(error.status, Some(&error.message)),
    };
    let mut sessions = app.sessions.all();
    sessions.push_front((access::hash(&secret), caller.hash));
    sessions.truncate(MAX_SESSIONS);
    let cookie = format!(
        "{COOKIE}={secret}; Path=/; HttpOnly; SameSite=Lax{}",
        if app.is_secure { "; Secure" } else { "" }
    );
    let is_own = |next: &&str| {
        next.bytes().all(|it| it.is_ascii_graphic())
            && TABS.iter().any(|(path, _)| next.split('?').next() == Some(path))
    };
    ([(header::SET_COOKIE, cookie)], Redirect::to(next.as_deref().filter(is_own).unwrap_or("/")))
        .into_response()
}

pub(super) async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Redirect {
    let own = session(&headers);
    app.sessions.all().retain(|(it, _)| Some(it) != own.as_ref());
    Redirect::to("/")
}
