//! Named sessions: one login for all of a sitting's requests to some hosts, renewed on expiry.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cookie_store::CookieStore;
use tokio::time::Instant;
use url::Url;

use super::{Context, Session, World, read};
use crate::engine::{Fault, FaultKind};
use crate::expr::Special;
use crate::net::{Setback, Trouble, TroubleKind};
use crate::spec::{SessionSpec, Task};
use crate::value::Value;

/// So many logins in a row that are refused at their first use mean that logging in is no cure.
const MOST_REFUSALS: u32 = 4;
/// Shorter cookies, such as a choice of language, are not taken for secrets.
const SHORTEST_TOKEN: usize = 8;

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
        context: &mut Context<'_>,
    ) -> Result<Option<Arc<Credentials>>, Setback> {
        let world = context.world;
        let session = world.task.sessions.iter().position(|session| session.hosts.allows(url));
        let Some(session) = session.filter(|_| !context.is_login) else { return Ok(None) };
        let (login, spec) = (&world.logins.0[session], &world.task.sessions[session]);
        let _alone = context.slot.queue(false, login.logging_in.lock()).await?;
        if let Some(current) = login.current().clone() {
            return Ok(Some(current));
        } else if world.brake.why().is_some() {
            return Err(Setback::Postponed);
        }
        match log_in(session, spec, context).await {
            Ok(credentials) => Ok(Some(login.current().insert(Arc::new(credentials)).clone())),
            Err(Setback::Fault(fault, _)) => {
                world.brake.pull(format!(
                    "the session {} could not log in: {}",
                    spec.login.name,
                    context.redact_text(&fault.detail)
                ));
                Err(Setback::Postponed)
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
    pub fn freshest(self: Arc<Self>, world: &World) -> Arc<Self> {
        world.logins.0[self.session].current().clone().unwrap_or(self)
    }

    pub fn cookies_for(&self, url: &Url) -> Vec<(String, String)> {
        self.cookies
            .get_request_values(url)
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect()
    }

    /// Takes note of a reply to a request that carried them. An expired session did nothing.
    pub fn heard(self: &Arc<Self>, world: &World, url: &Url, status: u16) -> Result<(), Setback> {
        let (login, spec) = (&world.logins.0[self.session], &world.task.sessions[self.session]);
        if !spec.expired.contains(&status.into()) {
            self.has_worked.store(true, Ordering::Relaxed);
            login.refusals.store(0, Ordering::Relaxed);
            return Ok(());
        }
        let detail = format!("{url} answered {status} to the session {}", spec.login.name);
        let first_to_hear = login.current().take_if(|current| Arc::ptr_eq(current, self)).is_some();
        if first_to_hear
            && !self.has_worked.load(Ordering::Relaxed)
            && login.refusals.fetch_add(1, Ordering::Relaxed) + 1 >= MOST_REFUSALS
        {
            let why = format!("logging in does not help: {detail}");
            world
                .brake
                .pull(String::from_utf8_lossy(&world.secrets.redact(why.as_bytes())).into_owned());
        }
        let trouble = Trouble::new(url, TroubleKind::SessionExpired, Instant::now());
        Err(Setback::Fault(
            Fault::new(FaultKind::NotSent, "session refused", detail),
            Some(trouble),
        ))
    }
}

async fn log_in(
    session: usize,
    spec: &SessionSpec,
    caller: &mut Context<'_>,
) -> Result<Credentials, Setback> {
    let (world, scope, mut own) = (caller.world, caller.world.task.scope(), Session::default());
    let mut context = Context {
        is_login: true,
        ..Context::new(world, &spec.login, &scope, &mut own, caller.slot)
    };
    let observed = Box::pin(read::persist(&mut context, None)).await?;
    observed.fault.map_or(Ok(()), Err)?;
    if let Some(open) = &own.page {
        let cookies = open
            .page
            .cookies()
            .await
            .map_err(|cause| Fault::new(FaultKind::ActionError, "login", cause.to_string()))?;
        cookies.iter().for_each(|(url, line)| drop(own.cookies.parse(line, url)));
    }
    let reply = super::result(&spec.login, &observed.blobs).unwrap_or_default();
    let scope =
        scope.with(Special::Secrets, world.secrets.values.clone()).with(Special::Login, reply);
    let mut headers = Vec::new();
    for (name, template) in &spec.headers {
        // The cause could quote the reply, and with it a token.
        let unfit = |_| {
            Fault::new(
                FaultKind::ActionError,
                "login",
                format!("its reply does not have what the header {name} needs"),
            )
        };
        headers
            .push((name.to_lowercase(), template.text(&scope).map_err(unfit)?.trim().to_owned()));
        let filled = template.holes(&scope).map(|hole| Value::to_string(&hole));
        filled
            .filter(|hole| !hole.eq_ignore_ascii_case("bearer"))
            .for_each(|token| world.secrets.learn(&spec.login.name, token.trim()));
    }
    let values = own
        .cookies
        .iter_any()
        .map(|cookie| cookie.value())
        .filter(|value| value.len() >= SHORTEST_TOKEN);
    values.for_each(|token| world.secrets.learn(&spec.login.name, token));
    Ok(Credentials { session, headers, cookies: own.cookies, has_worked: AtomicBool::new(false) })
}
