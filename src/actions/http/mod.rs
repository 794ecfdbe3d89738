//! The `http` action.

mod reply;
mod request;
mod send;

use std::sync::Arc;

use url::Url;

pub use self::reply::{result, status_fault, wall_fault};
use self::request::Request;
use super::login::Credentials;
use super::{Context, Logins, Observed, Perform};
use crate::expr::{Scope, Unclear};
use crate::net::{Access, Errand, Setback};
use crate::pace::Turn;
use crate::secrets::holds_placeholder;
use crate::spec::HttpSpec;

pub struct Clearance {
    request: Request,
    turn: Turn,
    access: Access,
    credentials: Option<Arc<Credentials>>,
}

impl Perform for HttpSpec {
    type Request = Request;
    type Clearance = Clearance;

    fn prepare(&self, scope: &Scope) -> Result<Request, Unclear> {
        Request::fill(self, scope)
    }

    async fn clear(
        &self,
        request: &Request,
        context: &mut Context<'_>,
    ) -> Result<Clearance, Setback> {
        let mut request = request.clone();
        if let Some(link) = &context.link {
            let first = request.url.clone();
            request.follow_link(link, &context.world.secrets.values)?;
            restore_password(&mut request.url, &first);
        }
        context.learn_password(&request.url);
        let credentials = Logins::credentials(&request.url, context).await?;
        let crawls = self.is_fetch() && context.crawls(&request.url);
        let access = context.first_access(&request.url).await;
        let errand = Errand { crawls, under_way: false, access };
        let turn = context.world.network.admit(&request.url, errand, context.slot).await?;
        Ok(Clearance { request, turn, access, credentials })
    }

    async fn perform(
        &self,
        _: &Request,
        clearance: Clearance,
        context: &mut Context<'_>,
    ) -> Observed {
        send::follow(clearance, self.is_fetch(), context).await
    }
}

/// A relative link starts from the saved address, whose password is a placeholder.
fn restore_password(link: &mut Url, first: &Url) {
    if link.password().is_some_and(holds_placeholder) {
        // This fails only for a URL with no host.
        let _ = link.set_password(first.password());
    }
}
