//! Named sessions: one login for all of an execution's requests to some hosts, renewed on expiry.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cookie_store::CookieStore;
use tokio::time::Instant;
use url::Url;

use super::{ActionContext, ActionEnv, ItemSession, read};
use crate::engine::{Fault, FaultKind};
use crate::expr::ContextVar;
use crate::net;
use crate::net::{AdmitError, HostFailure, HostFailureKind};
use crate::task::{SessionSpec, Task};
use crate::value::Value;

/// So many logins in a row that are refused at their first use mean that logging in does not help.
const MAX_REFUSALS: u32 = 4;
/// Shorter cookies, such as a choice of language, are not taken for secrets.
const MIN_TOKEN_BYTES: usize = 8;

/// The current login of each of the task's sessions.
pub struct Logins(Vec<Login>);

#[derive(Default)]
struct Login {
    current: Mutex<Option<Arc<Credentials>>>,
    logging_in: tokio::sync::Mutex<()>,
    refusals: AtomicU32,
}

/// What a login gave. It is never stored.
pub struct Credentials {
    session: usize,
    pub headers: Vec<(String, String)>,
    cookies: CookieStore,
    has_worked: AtomicBool,
}

impl Logins {
    pub fn new(task: &Task) -> Self {
        Self(task.sessions.iter().map(|_| Login::default()).collect())
    }

    /// The credentials for `url`, logging in if need be. If that fails, the run stops.
    pub(super) async fn credentials(
        url: &Url,
        context: &mut ActionContext<'_>,
    ) -> Result<Option<Arc<Credentials>>, AdmitError> {
        let env = context.env;
        let session = env.task.sessions.iter().position(|session| session.hosts.allows(url));
        let Some(session) = session else { return Ok(None) };
        if context.is_login {
            return Ok(None);
        }
        let (login, spec) = (&env.logins.0[session], &env.task.sessions[session]);
        let _lock = context.slot.queue(false, login.logging_in.lock()).await?;
        if let Some(current) = login.current().clone() {
            return Ok(Some(current));
        } else if env.halt_signal.why().is_some() {
            return Err(AdmitError::Postponed);
        }
        match log_in(session, spec, context).await {
            Ok(credentials) => Ok(Some(login.current().insert(Arc::new(credentials)).clone())),
            Err(AdmitError::Fault(fault, _)) => {
                let (name, why) = (&spec.login.name, context.redact_text(&fault.detail));
                env.halt_signal.halt(format!("the session {name} could not log in: {why}"));
                Err(AdmitError::Postponed)
            }
            Err(other) => Err(other),
        }
    }
}

impl Login {
    fn current(&self) -> MutexGuard<'_, Option<Arc<Credentials>>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Credentials {
    /// These, or the session's newer ones if it was renewed while the request waited.
    pub fn freshest(self: Arc<Self>, env: &ActionEnv) -> Arc<Self> {
        env.logins.0[self.session].current().clone().unwrap_or(self)
    }

    pub fn cookies_for(&self, url: &Url) -> Vec<(String, String)> {
        net::cookies_for(&self.cookies, url)
    }

    /// Records a reply to a request that carried them. If the session had expired, the request
    /// did nothing.
    pub fn note_reply(&self, env: &ActionEnv, url: &Url, status: u16) -> Result<(), AdmitError> {
        let (login, spec) = (&env.logins.0[self.session], &env.task.sessions[self.session]);
        if !spec.expired.contains(&status.into()) {
            self.has_worked.store(true, Ordering::Relaxed);
            login.refusals.store(0, Ordering::Relaxed);
            return Ok(());
        }
        let detail = format!("{url} answered {status} to the session {}", spec.login.name);
        let is_first = login.current().take_if(|current| std::ptr::eq(&**current, self)).is_some();
        if is_first
            && !self.has_worked.load(Ordering::Relaxed)
            && login.refusals.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_REFUSALS
        {
            let why = format!("logging in does not help: {detail}");
            env.halt_signal
                .halt(String::from_utf8_lossy(&env.secrets.redact(why.as_bytes())).into_owned());
        }
        let host_failure = HostFailure::new(url, HostFailureKind::SessionExpired, Instant::now());
        let fault = Fault::new(FaultKind::NotSent, "session refused", detail);
        Err(AdmitError::Fault(fault, Some(host_failure)))
    }
}

async fn log_in(
    session: usize,
    spec: &SessionSpec,
    caller: &mut ActionContext<'_>,
) -> Result<Credentials, AdmitError> {
    let env = caller.env;
    let scope = env.task.scope();
    let mut own = ItemSession::default();
    let mut context = ActionContext::new(env, &spec.login, &scope, &mut own, caller.slot);
    context.is_login = true;
    let outcome = Box::pin(read::read_with_retries(&mut context, None)).await?;
    outcome.fault.map_or(Ok(()), Err)?;
    let failed = |detail: String| Fault::new(FaultKind::ActionError, "login", detail);
    if let Some(open) = &own.page {
        let cookies = open.page.cookies().await.map_err(|cause| failed(cause.to_string()))?;
        cookies.iter().for_each(|(url, line)| drop(own.cookies.parse(line, url)));
    }
    let reply = super::result(&spec.login, &outcome.blobs).unwrap_or_default();
    let scope =
        scope.with(ContextVar::Secrets, env.secrets.values.clone()).with(ContextVar::Login, reply);
    let mut headers = Vec::new();
    for (name, template) in &spec.headers {
        // The cause could quote the reply, and with it a token.
        let unfit = |_| failed(format!("its reply does not have what the header {name} needs"));
        let value = template.text(&scope).map_err(unfit)?;
        headers.push((name.to_lowercase(), value.trim().to_owned()));
        let filled = template.holes(&scope).map(|hole| Value::to_string(&hole));
        for token in filled.filter(|hole| !hole.eq_ignore_ascii_case("bearer")) {
            env.secrets.add_temporary(&spec.login.name, token.trim());
        }
    }
    for cookie in own.cookies.iter_any().filter(|it| it.value().len() >= MIN_TOKEN_BYTES) {
        env.secrets.add_temporary(&spec.login.name, cookie.value());
    }
    Ok(Credentials { session, headers, cookies: own.cookies, has_worked: AtomicBool::new(false) })
}
