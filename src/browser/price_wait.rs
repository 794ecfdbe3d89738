//! Waiting until a page shows a price that no open request can still change.

use tokio::time::{Instant, timeout_at};

use super::error::{PageError, Result};
use super::page::{Page, millis_until};
use super::state::PageState;

/// Words in the address of a request that only reports, or that stays open by design.
const BACKGROUND_WORDS: [&str; 22] = [
    "analytics",
    "collect",
    "beacon",
    "track",
    "tracking",
    "telemetry",
    "metrics",
    "pixel",
    "log",
    "logs",
    "events",
    "stream",
    "poll",
    "longpoll",
    "polling",
    "socket",
    "chat",
    "heartbeat",
    "ping",
    "sentry",
    "doubleclick",
    "ads",
];
const PRICE_WORDS: [&str; 6] = ["price", "pricing", "offer", "promo", "discount", "preis"];

impl Page {
    /// Returns once the page shows a price and has no request open that may change it.
    ///
    /// At the deadline it fails if there is such a request, and returns quietly if there is no price.
    pub async fn wait_for_price(&self, deadline: Instant) -> Result<()> {
        let quietly =
            async { timeout_at(deadline, self.until_settled(deadline)).await.unwrap_or(Ok(())) };
        match self.within(deadline, "waiting for a price", quietly).await {
            Ok(()) | Err(PageError::TimedOut(_)) => {}
            Err(error) => return Err(error),
        }
        let open = self.state(|state| open_request(state).map(str::to_owned));
        let why = match (open, self.state(blocked_request)) {
            (Some(url), _) if Instant::now() >= deadline => {
                format!("{url} may change the price, and has not answered")
            }
            (_, Some(url)) => format!(
                "a POST to {url} may change the price, and was blocked. \
                 If it only reads, add its path to `read_posts`"
            ),
            _ => return Ok(()),
        };
        Err(PageError::Unsettled(why))
    }

    async fn until_settled(&self, deadline: Instant) -> Result<()> {
        let run = |script| {
            self.on_document(move |world| async move {
                world.call::<()>(script, &[millis_until(deadline)]).await
            })
        };
        loop {
            run("untilPrice").await?;
            if self.state(|state| open_request(state).is_none()) {
                return Ok(());
            }
            self.channel().until(|state| open_request(state).is_none()).await?;
            run("untilQuiet").await?;
        }
    }
}

fn open_request(state: &PageState) -> Option<&str> {
    let is_background = |url: &str| {
        let mut words = without_query(url).split(|c: char| !c.is_ascii_alphabetic());
        words.any(|word| BACKGROUND_WORDS.contains(&word)) && !names_a_price(url)
    };
    state.fetches.values().map(String::as_str).find(|url| !is_background(url))
}

fn blocked_request(state: &PageState) -> Option<String> {
    let mut posts = state.blocked.iter().filter(|blocked| blocked.method == "POST");
    posts.find(|blocked| names_a_price(&blocked.url)).map(|blocked| blocked.url.clone())
}

/// Whether the path is about prices. A query may hold the address of the page itself.
fn names_a_price(url: &str) -> bool {
    let path = without_query(url).splitn(4, '/').nth(3).unwrap_or_default().to_ascii_lowercase();
    PRICE_WORDS.iter().any(|word| path.contains(word))
}

fn without_query(url: &str) -> &str {
    url.split('?').next().unwrap_or_default()
}
