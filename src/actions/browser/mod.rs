//! The `browser` action.

mod launch;
mod request;
mod visit;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

pub use self::launch::{Browsers, ensure_usable, unenforced};
use self::request::BrowserRequest;
use super::login::Credentials;
use super::{ActionContext, ActionOutcome, Logins, Perform, find, find_text};
use crate::browser::Page;
use crate::engine::{Blob, EvidenceKind};
use crate::expr::{EvalError, Scope};
use crate::net::{AdmitError, RequestPolicy};
use crate::scheduler::HostPermit;
use crate::task::BrowserSpec;
use crate::value::Value;

/// An item's page, and its place among those that may be open at once.
pub struct OpenPage {
    pub page: Page,
    _place: Option<OwnedSemaphorePermit>,
}

pub struct Admission {
    turn: HostPermit,
    credentials: Option<Arc<Credentials>>,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    url: String,
    status: u16,
}

impl Perform for BrowserSpec {
    type Request = BrowserRequest;
    type Admission = Option<Admission>;

    fn prepare(&self, scope: &Scope) -> Result<BrowserRequest, EvalError> {
        BrowserRequest::fill(self, scope)
    }

    async fn admit(
        &self,
        request: &BrowserRequest,
        context: &mut ActionContext<'_>,
    ) -> Result<Option<Admission>, AdmitError> {
        let Some(url) = &request.open else { return Ok(None) };
        context.learn_password(url);
        let credentials = Logins::credentials(url, context).await?;
        // The page comes first: a turn that waited for one could block an item that has one.
        if context.session.page.is_none() {
            context.session.page = Some(context.env.browsers.page(self.viewport, context).await?);
        }
        let access = context.first_access(url).await;
        let policy = RequestPolicy { crawls: context.crawls(url), under_way: false, access };
        let turn = context.env.network.admit(url, policy, context.slot).await?;
        Ok(Some(Admission { turn, credentials }))
    }

    async fn perform(
        &self,
        request: &BrowserRequest,
        admission: Option<Admission>,
        context: &mut ActionContext<'_>,
    ) -> ActionOutcome {
        visit::visit(request, admission, context).await
    }
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let exchange: Exchange = find(blobs, EvidenceKind::Exchange)?.read_json()?;
    let text = |kind| find_text(blobs, kind).map(|text| Value::from(&*text));
    let nodes = find(blobs, EvidenceKind::Snapshot).and_then(Blob::read_json::<serde_json::Value>);
    Some(Value::map([
        ("status", Value::Int(exchange.status.into())),
        ("url", exchange.url.into()),
        ("html", text(EvidenceKind::Response).into()),
        ("text", text(EvidenceKind::Text).into()),
        (
            "nodes",
            nodes.as_ref().and_then(|snapshot| snapshot.get("nodes")).map(Value::from).into(),
        ),
    ]))
}
