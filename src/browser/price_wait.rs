//! Waiting until a page shows a price that no request can still change.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::error::{PageError, Result};
use super::page::{Page, millis_until};

/// For the one question that is put to a page after the wait for it is over.
const LAST_LOOK: Duration = Duration::from_secs(5);

impl Page {
    /// Returns once the page shows a price and has no request open that may change it.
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
