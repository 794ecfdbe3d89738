//! The `http` action.

mod reply;
mod request;
mod send;

pub use self::reply::{result, status_fault};
use self::request::Request;
use super::{Context, Observed, Perform};
use crate::expr::{Scope, Unclear};
use crate::net::{Errand, Setback};
use crate::pace::Turn;
use crate::spec::HttpSpec;

impl Perform for HttpSpec {
    type Request = Request;
    type Clearance = Turn;

    fn prepare(&self, scope: &Scope) -> Result<Request, Unclear> {
        Request::fill(self, scope)
    }

    async fn clear(&self, request: &Request, context: &mut Context<'_>) -> Result<Turn, Setback> {
        let errand = Errand { crawls: self.crawls(context), under_way: false };
        context.world.network.admit(&request.url, errand, context.slot).await
    }

    async fn perform(&self, request: &Request, turn: Turn, context: &mut Context<'_>) -> Observed {
        send::follow(request.clone(), turn, self.crawls(context), context).await
    }
}

impl HttpSpec {
    fn crawls(&self, context: &Context) -> bool {
        self.is_fetch() && !context.stage.writes()
    }
}
