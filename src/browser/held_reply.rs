//! A bot check or a login may answer a request for a price, with the status 200.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::cdp::CdpClient;
use super::endpoint::Endpoint;
use super::events::{Paused, Resource};
use super::policy::Mode;
use super::state::{PageState, Tracker};
use crate::{product, time};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    body: String,
    base64_encoded: bool,
}

/// Whether the reply to a request is to be held until it has been looked at.
pub fn is_wanted(paused: &Paused, state: &PageState) -> bool {
    let page = state.document.as_ref().map(|page| &page.url);
    state.mode == Mode::Read
        && paused.resource_type == Resource::Fetch
        && (paused.redirected_request_id.is_some()
            || Endpoint::of(&paused.request, page).is_for_the_public_price())
}

/// Looks at a reply that is held, and lets the page have it.
pub async fn release(cdp: CdpClient, paused: Paused, owner: Option<Tracker>) {
    if let (Some(owner), Some(id)) = (owner, &paused.network_id)
        && is_block_page(&cdp, &paused).await == Some(true)
    {
        owner.send_modify(|state| state.requests.receive_block_page(id));
    }
    cdp.post(None, "Fetch.continueRequest", json!({ "requestId": paused.request_id }));
}

async fn is_block_page(cdp: &CdpClient, paused: &Paused) -> Option<bool> {
    let mut headers = paused.response_headers.iter().flatten();
    headers.find(|it| it.name.eq_ignore_ascii_case("content-type") && it.value.contains("html"))?;
    let request = json!({ "requestId": paused.request_id });
    let Body { body, base64_encoded } =
        cdp.call(None, "Fetch.getResponseBody", request).await.ok()?;
    let bytes = if base64_encoded { BASE64_STANDARD.decode(body).ok()? } else { body.into() };
    let url = Url::parse(&paused.request.url).ok()?;
    let read = move || {
        product::block_page(&String::from_utf8_lossy(&bytes), &url, time::today()).is_some()
    };
    tokio::task::spawn_blocking(read).await.ok()
}
