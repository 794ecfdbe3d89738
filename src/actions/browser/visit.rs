//! One stage's time in a page: open it, act, and gather the evidence.

use serde_json::json;
use tokio::time::Instant;
use url::Url;

use super::request::{BrowserRequest, BrowserStep};
use super::{Exchange, PageAdmission};
use crate::actions::http::{block_page_fault, status_fault};
use crate::actions::{ActionContext, ActionOutcome};
use crate::browser::{Loaded, Mode, Moment, Page, PageError, SecretTest, Step};
use crate::engine::{Blob, EvidenceKind, Fault, FaultKind, Reason, SessionPart};
use crate::net::{AdmitError, HostFailure, HostFailureKind, bad_certificate};

pub async fn perform(
    request: &BrowserRequest,
    admission: Option<PageAdmission>,
    context: &ActionContext<'_>,
) -> ActionOutcome {
    let Some(open) = &context.session.page else {
        let detail = "No page is open, because the stage that opens one gave no result.";
        return Fault::halted(Reason::Unclear, "no page", detail).into();
    };
    let page = &open.page;
    let deadline = Instant::now() + context.timeout();
    let outcome = ActionOutcome { session: Some(SessionPart::Page), ..ActionOutcome::default() };
    let mut visit = Visit { page, request, context, deadline, outcome };
    page.set_mode(if context.stage.writes() { Mode::Write } else { Mode::Read });
    let acted = visit.act(admission).await;
    let acted = visit.ensure_form_accepted().and(acted);
    page.set_mode(Mode::Read);
    // After a step fails, a picture of the page is the best explanation that there is.
    let gathered = visit.gather(acted.is_ok()).await;
    let mut outcome = visit.outcome;
    outcome.fault = acted.and(gathered).err();
    let blocked = page.take_blocked();
    if !blocked.is_empty() {
        outcome.blobs.push(Blob::json(EvidenceKind::Blocked, &blocked));
    }
    outcome
}

struct Visit<'a> {
    page: &'a Page,
    request: &'a BrowserRequest,
    context: &'a ActionContext<'a>,
    deadline: Instant,
    outcome: ActionOutcome,
}

impl Visit<'_> {
    async fn open(&mut self, url: &Url, admission: PageAdmission) -> Result<(), Fault> {
        let PageAdmission { mut permit, credentials } = admission;
        let env = self.context.env;
        let credentials = credentials.map(|credentials| credentials.freshest(env));
        if let Some(credentials) = &credentials
            && let Err(error) = self.page.set_cookies(url, &credentials.cookies_for(url)).await
        {
            let fault = fault("Could not pass on the session", &error);
            return Err(Fault { kind: FaultKind::NotSent, ..fault });
        }
        if let Some(rules) = env.task.constraints.rules_for(url).filter(|it| !it.cookies.is_empty())
            && let Err(error) = self.page.set_preferences(url, &rules.cookies).await
        {
            let fault = fault("Could not set the host's cookies", &error);
            return Err(Fault { kind: FaultKind::NotSent, ..fault });
        }
        self.page.set_reach(self.context.reach());
        let since = permit.start();
        if let Err(error) = self.page.open(url, self.deadline).await {
            let mut fault = fault("Could not open the page", &error);
            let kind = match error {
                PageError::Unreachable(_) => {
                    fault.kind = FaultKind::NotSent;
                    HostFailureKind::NoConnection
                }
                PageError::BadCertificate(cause) => return Err(bad_certificate(url, &cause)),
                PageError::TimedOut(_) | PageError::Failed(_) => HostFailureKind::NoAnswer,
                _ => return Err(fault),
            };
            self.outcome.host_failure = Some(HostFailure::new(url, kind, since));
            return Err(fault);
        }
        let Loaded { url, status, retry_after, .. } = self.document()?;
        let host_failure = env.network.note_reply(&url, status, retry_after.as_deref(), since);
        self.outcome.host_failure = if self.expects(status) { None } else { host_failure };
        let noted = credentials.map(|credentials| credentials.note_reply(env, &url, status));
        if let Some(Err(AdmitError::Fault(fault, host_failure))) = noted {
            self.outcome.host_failure = host_failure;
            return Err(fault);
        }
        Ok(())
    }

    async fn act(&mut self, admission: Option<PageAdmission>) -> Result<(), Fault> {
        if let Some((url, admission)) = self.request.open.as_ref().zip(admission) {
            self.open(url, admission).await?;
        }
        let mut untouched = true;
        for step in &self.request.steps {
            if !self.document().is_ok_and(|loaded| self.is_usable(loaded.status)) {
                break;
            }
            let done = match step {
                BrowserStep::Step(Step::Fill(field, text)) if self.context.holds_secret(text) => {
                    let step = Step::FillSecret(field.clone(), text.clone());
                    self.page.perform(&step, self.deadline).await
                }
                BrowserStep::Step(step) => self.page.perform(step, self.deadline).await,
                BrowserStep::WaitForPrice(time) => {
                    let half_left = self.deadline.saturating_duration_since(Instant::now()) / 2;
                    self.page.wait_for_price(Instant::now() + half_left.min(*time)).await
                }
            };
            if let Err(error) = done {
                let mut fault = fault(&format!("Could not {step}"), &error);
                if untouched && matches!(error, PageError::Withheld(_)) {
                    fault.kind = FaultKind::Halted(Reason::Constraint);
                }
                return Err(fault);
            }
            untouched &= !matches!(
                step,
                BrowserStep::Step(Step::Click(_) | Step::Select(..) | Step::Press(_))
            );
        }
        let held = self.page.ensure_choices_hold(Moment::BeforeReading, self.deadline).await;
        // A choice that is a write's last input is the write itself, and its list may then reset.
        if self.context.stage.writes() {
            return Ok(());
        }
        held.map_err(|error| fault("Could not read the page", &error))
    }

    async fn gather(&mut self, acted: bool) -> Result<(), Fault> {
        let Self { page, request, deadline, .. } = *self;
        let read_failed = |error| fault("Could not read the page", &error);
        let loaded = self.document()?;
        let usable = self.is_usable(loaded.status);
        let mut html = String::new();
        if request.open.is_some() || !request.steps.is_empty() || self.context.is_read("html") {
            match page.html(deadline).await {
                Ok(read) => html = read,
                Err(error) if usable => return Err(read_failed(error)),
                Err(_) => {}
            }
        }
        let via = loaded.via.iter().map(Url::to_string).collect();
        let exchange = Exchange { url: loaded.address.to_string(), status: loaded.status, via };
        self.outcome.claim = Some(acted && (200..300).contains(&loaded.status));
        self.outcome.blobs.push(Blob::json(EvidenceKind::Exchange, &exchange));
        if !html.is_empty() {
            self.outcome.blobs.push(Blob::new(EvidenceKind::Response, html.clone()));
        }
        if let Some(focus) = &request.screenshot {
            let holds_secret = |text: &str| self.context.holds_secret(text);
            let mask = self.may_show_secret(&html).then_some(&holds_secret as SecretTest);
            match page.screenshot(focus, mask, deadline).await {
                Ok(image) => self.outcome.blobs.push(Blob::new(EvidenceKind::Screenshot, image)),
                Err(error) if usable => return Err(fault("Could not take the screenshot", &error)),
                Err(_) => {}
            }
        }
        let moved =
            request.open.as_ref().is_some_and(|asked| asked.path() != loaded.address.path());
        if !self.expects(loaded.status) {
            status_fault(&exchange.url, loaded.status, || html.clone()).map_or(Ok(()), Err)?;
        }
        if moved && self.context.feeds_product_reader() {
            block_page_fault(&exchange.url, &html).map_or(Ok(()), Err)?;
        }
        if self.context.is_read("text") {
            let text = page.text(deadline).await.map_err(read_failed)?;
            self.outcome.blobs.push(Blob::new(EvidenceKind::Text, text));
        }
        if let Some(target) = &request.find {
            let nodes = page.find(target, deadline).await.map_err(read_failed)?;
            let snapshot = json!({ "looked_for": target.to_string(), "nodes": nodes });
            self.outcome.blobs.push(Blob::json(EvidenceKind::Snapshot, &snapshot));
        }
        self.ensure_same_page(&loaded)
    }

    /// Whether a screenshot is worth the search of the page. `html` is empty if it was not read.
    fn may_show_secret(&self, html: &str) -> bool {
        let context = self.context;
        // What a field holds is not in the markup.
        let may_be_in_field = context.env.secrets.has_own()
            || context.session.secrets.has_own()
            || self.page.has_secret_field();
        may_be_in_field || html.is_empty() || context.holds_secret(html)
    }

    /// A form whose address has moved was not taken, though the browser went on with a GET.
    fn ensure_form_accepted(&self) -> Result<(), Fault> {
        match self.page.take_moved_form() {
            Some(detail) if self.context.stage.writes() && !self.context.is_login => Err(
                Fault::new(FaultKind::Permanent(Reason::Constraint), "write redirected", detail),
            ),
            _ => Ok(()),
        }
    }

    /// Evidence from two pages must never be taken for one page's.
    fn ensure_same_page(&mut self, loaded: &Loaded) -> Result<(), Fault> {
        let now = self.document()?;
        let idle = self.request.open.is_none() && self.request.steps.is_empty();
        // An earlier stage's address is known only as it was saved, without its secrets.
        let saved = |address: &Url| self.context.as_evidence(address.as_str());
        let before = if idle { self.context.page_before() } else { None };
        let first = before.map_or_else(|| saved(&loaded.address), String::from);
        let path = |address: &str| address.split(['?', '#']).next().map(String::from);
        if now.status == loaded.status && path(&saved(&now.address)) == path(&first) {
            return Ok(());
        }
        let detail =
            format!("The page went from {first} to {} while it was being read.", now.address);
        Err(Fault::new(FaultKind::ActionError, "page moved", detail))
    }

    fn document(&self) -> Result<Loaded, Fault> {
        let detail = "The browser shows a page that came from no reply.";
        self.page.document().ok_or_else(|| Fault::new(FaultKind::ActionError, "no page", detail))
    }

    fn expects(&self, status: u16) -> bool {
        self.context.stage.expect.contains(&status.into())
    }

    /// Whether a page with this status is one to act on and to read.
    fn is_usable(&self, status: u16) -> bool {
        let has_content = (200..300).contains(&status) && !matches!(status, 204 | 205);
        has_content || self.expects(status)
    }
}

fn fault(doing: &str, error: &PageError) -> Fault {
    let (kind, label) = match error {
        PageError::Forbidden(_) | PageError::Withheld(_) => {
            (FaultKind::Permanent(Reason::Constraint), "forbidden")
        }
        PageError::Unreachable(_) => (FaultKind::ActionError, "no connection"),
        PageError::BadCertificate(_) => (FaultKind::Permanent(Reason::Blocked), "bad certificate"),
        PageError::Unsettled(_) => (FaultKind::Permanent(Reason::Unclear), "price not settled"),
        PageError::TimedOut(_) => (FaultKind::InDoubt, "timeout"),
        PageError::NotFound(_) => (FaultKind::InDoubt, "element not found"),
        PageError::Failed(_) => (FaultKind::InDoubt, "page failed"),
    };
    Fault::new(kind, label, format!("{doing}: {error}"))
}
