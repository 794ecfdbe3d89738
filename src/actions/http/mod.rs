//! The `http` action.

mod reply;
mod request;
mod send;

use std::sync::Arc;

use url::Url;

pub use self::reply::{block_page_fault, result, result_without_json, status_fault};
pub use self::request::HttpRequest;
pub use self::send::perform;
use super::login::Credentials;
use super::{ActionContext, Logins};
use crate::credentials::holds_placeholder;
use crate::engine::{Fault, Reason};
use crate::net::{Access, AdmitError, RequestPolicy};
use crate::scheduler::HostPermit;
use crate::task::HttpSpec;

/// A request that may now be sent, with its host's permit and its session's credentials.
pub struct Admission {
    request: HttpRequest,
    permit: HostPermit,
    access: Access,
    credentials: Option<Arc<Credentials>>,
}

pub async fn admit(
    spec: &HttpSpec,
    request: &HttpRequest,
    context: &mut ActionContext<'_>,
) -> Result<Admission, AdmitError> {
    let mut request = request.clone();
    if let Some(link) = &context.link {
        let first = request.url.clone();
        request.follow_link(link, &context.env.secrets.values)?;
        restore_password(&mut request.url, &first);
        if holds_placeholder(request.url.as_str()) {
            let cause = format!("The next page, {link}, needs a secret that was read and not kept");
            return Err(Fault::halted(Reason::Unclear, "next page", cause).into());
        }
    }
    context.learn_password(&request.url);
    let credentials = Logins::credentials(&request.url, context).await?;
    let crawls = spec.is_fetch() && context.crawls(&request.url);
    let access = context.first_access(&request.url).await;
    let policy = RequestPolicy { crawls, under_way: false, access };
    let permit = context.env.network.admit(&request.url, policy, context.slot).await?;
    Ok(Admission { request, permit, access, credentials })
}

/// A relative link starts from the saved address, whose password is a placeholder.
fn restore_password(link: &mut Url, first: &Url) {
    if link.password().is_some_and(holds_placeholder) {
        // This fails only for a URL with no host.
        let _ = link.set_password(first.password());
    }
}
