//! The `browser` action.

mod launch;
mod request;
mod visit;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

pub use self::launch::{Browsers, ensure_usable, unenforced};
pub use self::request::BrowserRequest;
pub use self::visit::perform;
use super::login::Credentials;
use super::{ActionContext, Logins, find, find_text};
use crate::browser::Page;
use crate::engine::{Blob, EvidenceKind};
use crate::net::{AdmitError, RequestPolicy};
use crate::scheduler::HostPermit;
use crate::task::BrowserSpec;
use crate::value::Value;

/// An item's page, with the permit that limits how many are open at once.
pub struct OpenPage {
    pub page: Page,
    _permit: Option<OwnedSemaphorePermit>,
}

/// The host's permit and the session's credentials, for a stage that opens a URL.
pub struct PageAdmission {
    permit: HostPermit,
    credentials: Option<Arc<Credentials>>,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    url: String,
    status: u16,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    via: Vec<String>,
}

pub async fn admit(
    spec: &BrowserSpec,
    request: &BrowserRequest,
    context: &mut ActionContext<'_>,
) -> Result<Option<PageAdmission>, AdmitError> {
    let Some(url) = &request.open else { return Ok(None) };
    context.learn_password(url);
    let credentials = Logins::credentials(url, context).await?;
    // The page comes first: to wait for one with a permit could block an item that has one.
    if context.session.page.is_none() {
        context.session.page = Some(context.env.browsers.page(spec.viewport, context).await?);
    }
    let access = context.first_access(url).await;
    let policy = RequestPolicy { crawls: context.crawls(url), under_way: false, access };
    let permit = context.env.network.admit(url, policy, context.slot).await?;
    Ok(Some(PageAdmission { permit, credentials }))
}

pub fn result(blobs: &[Blob]) -> Option<Value> {
    let exchange: Exchange = find(blobs, EvidenceKind::Exchange)?.read_json()?;
    let text = |kind| find_text(blobs, kind).map(|text| Value::from(&*text));
    let snapshot =
        find(blobs, EvidenceKind::Snapshot).and_then(Blob::read_json::<serde_json::Value>);
    Some(Value::map([
        ("status", Value::Int(exchange.status.into())),
        ("url", exchange.url.into()),
        ("via", exchange.via.into()),
        ("html", text(EvidenceKind::Response).into()),
        ("text", text(EvidenceKind::Text).into()),
        ("nodes", snapshot.as_ref().and_then(|it| it.get("nodes")).map(Value::from).into()),
    ]))
}
