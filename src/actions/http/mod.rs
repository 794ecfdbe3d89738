//! The `http` action.

mod reply;
mod request;
mod send;

use std::sync::Arc;

pub use self::reply::{result, status_fault, wall_fault};
use self::request::Request;
use super::login::Credentials;
use super::{Context, Logins, Observed, Perform};
use crate::expr::{Scope, Unclear};
use crate::net::{Errand, Setback};
use crate::pace::Turn;
use crate::spec::HttpSpec;

pub struct Clearance {
    request: Request,
    turn: Turn,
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
            request.follow_link(link, &context.world.secrets.values)?;
        }
        let credentials = Logins::credentials(&request.url, context).await?;
        let errand =
            Errand { crawls: self.is_fetch() && context.crawls(&request.url), under_way: false };
        let turn = context.world.network.admit(&request.url, errand, context.slot).await?;
        Ok(Clearance { request, turn, credentials })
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
