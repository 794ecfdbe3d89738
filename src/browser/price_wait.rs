//! Waiting until a page shows a price that no request or timer can still change.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::error::{PageError, Result};
use super::page::{Page, millis_until};

/// For the one question that is put to a page after the wait for it is over.
const LAST_LOOK: Duration = Duration::from_secs(5);
/// How long a price is watched for a change by a timer, a worker or a stream. Many pages always have one.
const WATCH_TIME: Duration = Duration::from_secs(2);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

impl Page {
    /// Returns once the page shows a price and has no request or timer that may change it.
    ///
    /// It fails if such a request has failed, or is open at the deadline. It returns quietly if
    /// there is no price.
    pub async fn wait_for_price(&self, deadline: Instant) -> Result<()> {
        let quietly =
            async { timeout_at(deadline, self.until_settled(deadline)).await.unwrap_or(Ok(())) };
        match self.within(deadline, "waiting for a price", quietly).await {
            Ok(()) | Err(PageError::TimedOut(_)) => {}
            Err(error) => return Err(error),
        }
        // The page's own timer is in whole milliseconds.
        let is_late = Instant::now() >= deadline - Duration::from_millis(1);
        let awaited = self.state(|state| state.requests.awaited().map(str::to_owned));
        if let Some(url) = awaited.filter(|_| is_late) {
            let why = format!("{url} may change the price, and has not answered");
            return Err(PageError::Unsettled(why));
        }
        self.state(|state| state.requests.ensure_answered())?;
        if is_late && self.has_busy_price().await? {
            return Err(PageError::Unsettled(
                "the page still marks its price as loading".to_owned(),
            ));
        }
        Ok(())
    }

    async fn until_settled(&self, deadline: Instant) -> Result<()> {
        self.until_answered(deadline).await?;
        let watch_end = Instant::now() + WATCH_TIME;
        let mut was_scheduled = false;
        while Instant::now() < watch_end {
            let is_scheduled = self.state(|state| state.requests.has_stream)
                || self.is_scheduled(watch_end).await?;
            // The last timer gets one more interval to show its work.
            if !is_scheduled && !was_scheduled {
                break;
            }
            was_scheduled = is_scheduled;
            sleep(WATCH_INTERVAL).await;
            self.until_answered(deadline).await?;
        }
        Ok(())
    }

    async fn is_scheduled(&self, before: Instant) -> Result<bool> {
        self.on_document(
            |world| async move { world.call("isScheduled", &[millis_until(before)]).await },
        )
        .await
    }

    async fn until_answered(&self, deadline: Instant) -> Result<()> {
        let run = |script| {
            self.on_document(move |world| async move {
                world.call::<()>(script, &[millis_until(deadline)]).await
            })
        };
        loop {
            run("untilPrice").await?;
            if self.state(|state| state.requests.awaited().is_none()) {
                return Ok(());
            }
            self.channel().until(|state| state.requests.awaited().is_none()).await?;
            run("untilQuiet").await?;
        }
    }

    async fn has_busy_price(&self) -> Result<bool> {
        let look = self.on_document(|world| async move { world.call("hasBusyPrice", &[]).await });
        self.within(Instant::now() + LAST_LOOK, "looking at the price", look).await
    }
}
