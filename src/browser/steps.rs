//! Acting on a page.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::channel::Channel;
use super::error::{PageError, Result};
use super::isolated_world::{Handle, IsolatedWorld};
use super::keys::Key;
use super::page::Page;
use super::policy::Mode;
use super::state::update;
use super::target::Target;

/// The pause between searches for an element. It doubles up to the second value.
const RETRY_PAUSES: (Duration, Duration) = (Duration::from_millis(25), Duration::from_millis(400));

/// One thing to do on a page.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Click(Target),
    Fill(Target, String),
    /// Fills a field that screenshots then mask.
    FillSecret(Target, String),
    /// Chooses the option with this label or value.
    Select(Target, String),
    /// Presses a named key, such as `Enter`, on whatever has the focus.
    Press(String),
    /// Scrolls to an element, or with none to the bottom.
    Scroll(Option<Target>),
    Wait(Target),
    Pause(Duration),
}

impl Step {
    fn target(&self) -> Option<&Target> {
        match self {
            Self::Click(it)
            | Self::Fill(it, _)
            | Self::FillSecret(it, _)
            | Self::Select(it, _)
            | Self::Wait(it) => Some(it),
            Self::Scroll(target) => target.as_ref(),
            Self::Press(_) | Self::Pause(_) => None,
        }
    }

    fn is_input(&self) -> bool {
        !matches!(self, Self::Scroll(_) | Self::Wait(_) | Self::Pause(_))
    }
}

/// When the options that were chosen are looked at again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    BeforeInput,
    BeforeReading,
}

/// A script's answer when it is asked to act.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Outcome {
    Done,
    ClickAt {
        x: f64,
        y: f64,
    },
    /// Nothing was done, for a reason that may pass.
    NotYet(String),
    Forbidden(String),
    /// The text was entered, and the page has changed it.
    Altered(String),
}

impl Page {
    pub async fn perform(&self, step: &Step, deadline: Instant) -> Result<()> {
        if matches!(step, Step::Click(_) | Step::Press(_)) {
            self.ensure_choices_hold(Moment::BeforeInput, deadline).await?;
        }
        let mut waiting_for = None;
        let performing = self.retry_step(step, deadline, &mut waiting_for);
        match (self.within(deadline, "performing a step", performing).await, waiting_for) {
            (Err(PageError::TimedOut(_)), Some(waiting_for)) => {
                Err(PageError::NotFound(waiting_for))
            }
            (result, _) => result,
        }
    }

    /// Fails if the page has put another option in place of one that was chosen since the last call.
    pub async fn ensure_choices_hold(&self, moment: Moment, deadline: Instant) -> Result<()> {
        if !update(&self.channel().tracker, |state| std::mem::take(&mut state.has_choice)) {
            return Ok(());
        }
        let is_before_input = &[json!(moment == Moment::BeforeInput)];
        let look =
            self.on_document(
                |world| async move { world.call("takeLostChoice", is_before_input).await },
            );
        let lost: Option<String> = self.within(deadline, "looking at the options", look).await?;
        lost.map_or(Ok(()), |why| Err(PageError::NotFound(why)))
    }

    /// Leaves in `waiting_for` what it is waiting for, since the deadline can end it at any point.
    async fn retry_step(
        &self,
        step: &Step,
        deadline: Instant,
        waiting_for: &mut Option<String>,
    ) -> Result<()> {
        if let Step::Pause(duration) = step {
            sleep(*duration).await;
            return self.ready().await.map(drop);
        }
        let subject = step.target().map_or("focused element".into(), Target::to_string);
        let mut pause = RETRY_PAUSES.0;
        loop {
            if step.is_input() {
                self.dismiss_banner(deadline).await?;
            }
            // The search may be repeated if the page navigates meanwhile, but acting never is.
            let (world, element) = self.on_document(|world| self.find_target(world, step)).await?;
            // From here on input may be sent, so a timeout must not pass for a missing element.
            *waiting_for = None;
            match self.act(&world, step, element).await? {
                Outcome::Done | Outcome::ClickAt { .. } => {
                    return self.check_effects(&world, step, deadline).await;
                }
                Outcome::Forbidden(why) => {
                    return Err(PageError::Withheld(format!("the {subject} {why}")));
                }
                Outcome::Altered(why) => {
                    return Err(PageError::Forbidden(format!("the {subject} {why}")));
                }
                Outcome::NotYet(why) => *waiting_for = Some(format!("the {subject} {why}")),
            }
            sleep(pause).await;
            pause = RETRY_PAUSES.1.min(pause * 2);
        }
    }

    async fn find_target<'a>(
        &self,
        world: IsolatedWorld<'a>,
        step: &Step,
    ) -> Result<(IsolatedWorld<'a>, Option<Handle>)> {
        let found = match step.target() {
            Some(target) => world.locate(target).await?.into_iter().next(),
            None => None,
        };
        if step.is_input() && (found.is_some() || step.target().is_none()) {
            self.arm(&world).await?;
        }
        Ok((world, found.map(|found| found.handle)))
    }

    async fn act(
        &self,
        world: &IsolatedWorld<'_>,
        step: &Step,
        element: Option<Handle>,
    ) -> Result<Outcome> {
        let channel = self.channel();
        channel.tracker.send_modify(|state| state.blocked_step = None);
        let element = element.as_slice();
        match step {
            Step::Press(name) => {
                let key = Key::named(name)?;
                let outcome = world.call("mayPress", &[json!(key.name)]).await?;
                if matches!(outcome, Outcome::Done) {
                    for stroke in key.strokes() {
                        channel.run("Input.dispatchKeyEvent", stroke).await?;
                    }
                }
                Ok(outcome)
            }
            Step::Scroll(None) => world.call("scrollToBottom", &[]).await,
            _ if element.is_empty() => Ok(Outcome::NotYet("was not found".into())),
            Step::Click(_) => {
                let outcome = world.call_on("aim", &[], element).await?;
                if let Outcome::ClickAt { x, y } = outcome {
                    click(channel, x, y).await?;
                }
                Ok(outcome)
            }
            Step::Fill(_, text) => world.call_on("fill", &[json!(text)], element).await,
            Step::FillSecret(_, text) => {
                channel.tracker.send_modify(|state| state.has_secret_field = true);
                world.call_on::<()>("markSecret", &[], element).await?;
                world.call_on("fill", &[json!(text)], element).await
            }
            Step::Select(_, option) => {
                channel.tracker.send_modify(|state| state.has_choice = true);
                world.call_on("choose", &[json!(option)], element).await
            }
            Step::Scroll(Some(_)) => {
                world.call_on("reveal", &[], element).await.map(|()| Outcome::Done)
            }
            Step::Wait(_) | Step::Pause(_) => Ok(Outcome::Done),
        }
    }

    async fn check_effects(
        &self,
        world: &IsolatedWorld<'_>,
        step: &Step,
        deadline: Instant,
    ) -> Result<()> {
        let generation = self.state(|state| state.generation);
        self.settle(deadline).await?;
        if !step.is_input() {
            return Ok(());
        }
        let mut refusal = update(&self.channel().tracker, |state| state.blocked_step.take());
        if refusal.is_none() && self.state(|state| state.generation) == generation {
            // This fails only if the document has gone, and what was stopped in it stays stopped.
            refusal = world.call("takeStopped", &[]).await.unwrap_or_default();
        }
        refusal.map_or(Ok(()), |why| Err(PageError::Forbidden(why)))
    }

    /// Answers a cookie banner, if there is one, with its necessary-only choice.
    pub(super) async fn dismiss_banner(&self, deadline: Instant) -> Result<()> {
        let generation = self.state(|state| state.generation);
        let dismissing = self.on_document(|world| async move {
            let Some(button) = world.node("findRefusal", &[]).await? else { return Ok(false) };
            self.arm(&world).await?;
            world.call_on("refuseCookies", &[], &[button]).await
        });
        if dismissing.await? || self.state(|state| state.generation) != generation {
            self.settle(deadline).await?;
        }
        Ok(())
    }

    async fn arm(&self, world: &IsolatedWorld<'_>) -> Result<()> {
        // Where there is no interceptor to stop a form, the scripts stop those that they can see.
        let no_forms =
            !self.channel().is_intercepted() && self.state(|state| state.mode) == Mode::Read;
        world.arm(&self.policy.forbid, no_forms).await
    }
}

async fn click(channel: &Channel, x: f64, y: f64) -> Result<()> {
    for (kind, button) in
        [("mouseMoved", "none"), ("mousePressed", "left"), ("mouseReleased", "left")]
    {
        let event = json!({ "type": kind, "x": x, "y": y, "button": button, "clickCount": 1 });
        channel.run("Input.dispatchMouseEvent", event).await?;
    }
    Ok(())
}
