//! An item that stays in a worker's memory between steps, with its cookies and its page.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::link::{Link, Request};
use super::post::Post;
use crate::Error;
use crate::cluster::protocol::{Step, Then, Want, Why, Writing};
use crate::engine::Status;
use crate::pace::Leg;

/// The longest that one step waits for an action, so that a shard can always begin a new history.
const SPELL: Duration = Duration::from_secs(20);
/// The longest that a step waits for room, before it is left to another worker.
const PATIENCE: Duration = Duration::from_secs(5);

/// Dropping it ends the work.
pub struct Resident {
    pub link: Arc<Link>,
    work: JoinSet<Result<(), Error>>,
    requests: mpsc::UnboundedReceiver<Request>,
    grant: Option<oneshot::Sender<()>>,
}

pub enum Stand {
    Wants(Want),
    Busy,
    Cancelled,
    Ended(Then),
}

impl Resident {
    /// `None` if there is no room for it.
    pub async fn take_up(
        post: Arc<Post>,
        shard: String,
        step: &Step,
    ) -> Result<Option<Self>, Error> {
        let chapter = post.chapter(step).await?;
        let Ok(slot) = tokio::time::timeout(PATIENCE, post.outpost.slot()).await else {
            return Ok(None);
        };
        let braked = || Error::failed(post.outpost.world().brake.why().unwrap_or_default());
        let mut slot = slot.ok_or_else(braked)?;
        let item = (chapter.number, chapter.item.clone(), chapter.state.clone());
        let (link, requests) =
            Link::new(post.clone(), shard, (chapter, step.bundle), step.host.clone());
        link.pay().await?;
        slot.escort = Some(link.clone());
        let (keeper, arrival, mut work) = (link.clone(), step.arrival, JoinSet::new());
        work.spawn(async move { post.outpost.work(keeper, item, arrival, slot).await });
        Ok(Some(Self { link, work, requests, grant: None }))
    }

    /// Lets it go on until it needs leave again.
    pub async fn go_on(&mut self, cancel: &CancellationToken) -> Result<Stand, Error> {
        if let Some(grant) = self.grant.take() {
            self.link.pay().await?;
            let _ = grant.send(());
        }
        // A claim that never reached the journal would leave a write in doubt for nothing.
        let cancelled = async {
            cancel.cancelled().await;
            if self.link.is_claiming() {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            Some((want, grant)) = self.requests.recv() => {
                self.grant = Some(grant);
                Ok(Stand::Wants(want))
            }
            Some(ended) = self.work.join_next() => {
                let ended = ended.unwrap_or_else(|panic| Err(Error::failed(panic)));
                Ok(Stand::Ended(ended.map_or_else(|error| self.halted(&error), |()| self.result())))
            }
            () = cancelled => Ok(Stand::Cancelled),
            () = tokio::time::sleep(SPELL) => Ok(Stand::Busy),
        }
    }

    pub fn is_writing(&self) -> bool {
        self.link.leg() != Leg::Read || self.link.is_claiming()
    }

    fn result(&self) -> Then {
        let state = self.link.state();
        match (state.status, self.link.post.outpost.world().brake.why()) {
            (Status::Pending, Some(why)) => self.halted(&why),
            (Status::Pending, None) => Then::Postponed,
            (Status::Verified, _) if state.marks.wrote => Then::Finished(Writing::Proved),
            _ if state.has_failed_write() => Then::Finished(Writing::Failed),
            _ => Then::Finished(Writing::None),
        }
    }

    fn halted(&self, why: &impl ToString) -> Then {
        let (why, secrets) = (why.to_string(), &self.link.post.outpost.world().secrets);
        Then::Halted(Why::new(String::from_utf8_lossy(&secrets.redact(why.as_bytes()))))
    }
}
