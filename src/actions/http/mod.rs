//! The `http` action.

mod reply;
mod request;
mod send;

use std::sync::Arc;

use url::Url;

pub use self::reply::{result, status_fault, wall_fault};
use self::request::HttpRequest;
use super::login::Credentials;
use super::{ActionContext, ActionOutcome, Logins, Perform};
use crate::credentials::holds_placeholder;
use crate::engine::Fault;
use crate::expr::{EvalError, Scope};
use crate::net::{Access, AdmitError, RequestPolicy};
use crate::scheduler::HostPermit;
use crate::task::HttpSpec;

pub struct Admission {
    request: HttpRequest,
    turn: HostPermit,
    access: Access,
    credentials: Option<Arc<Credentials>>,
}

impl Perform for HttpSpec {
    type Request = HttpRequest;
    type Admission = Admission;

    fn prepare(&self, scope: &Scope) -> Result<HttpRequest, EvalError> {
        HttpRequest::fill(self, scope)
    }

    async fn admit(
        &self,
        request: &HttpRequest,
        context: &mut ActionContext<'_>,
    ) -> Result<Admission, AdmitError> {
        let mut request = request.clone();
        if let Some(link) = &context.link {
            let first = request.url.clone();
            request.follow_link(link, &context.env.secrets.values)?;
            restore_password(&mut request.url, &first);
            if holds_placeholder(request.url.as_str()) {
                let cause =
                    format!("The next page, {link}, needs a secret that was read and not kept");
                return Err(Fault::unclear("next page", EvalError(cause)).into());
            }
        }
        context.learn_password(&request.url);
        let credentials = Logins::credentials(&request.url, context).await?;
        let crawls = self.is_fetch() && context.crawls(&request.url);
        let access = context.first_access(&request.url).await;
        let policy = RequestPolicy { crawls, under_way: false, access };
        let turn = context.env.network.admit(&request.url, policy, context.slot).await?;
        Ok(Admission { request, turn, access, credentials })
    }

    async fn perform(
        &self,
        _: &HttpRequest,
        admission: Admission,
        context: &mut ActionContext<'_>,
    ) -> ActionOutcome {
        send::follow(admission, self.is_fetch(), context).await
    }
}

/// A relative link starts from the saved address, whose password is a placeholder.
fn restore_password(link: &mut Url, first: &Url) {
    if link.password().is_some_and(holds_placeholder) {
        // This fails only for a URL with no host.
        let _ = link.set_password(first.password());
    }
}
