//! Whether a `once` write is new, was made already, or conflicts with one that was.

use super::Period;
use super::ledger::CompletedWrite;
use crate::hash::Hash;
use crate::time::Timestamp;

/// The label of the fault of a write that was made, and whose reply is lost.
pub const LOST_REPLY: &str = "lost reply";

/// A write that is about to be made, as far as it decides which finished writes count against it.
pub struct OnceWrite<'a> {
    /// This run's name in the ledger.
    pub run: &'a str,
    /// The names of the runs that it goes on from, whose writes count as its own.
    pub continued: &'a [String],
    pub period: Option<Period>,
    /// Whether earlier runs' writes do not count: under `--repeat-once`, or if it reads `run`.
    pub new_in_each_run: bool,
    /// For a tool's call, the hash of what it is made from, which includes its arguments.
    pub call: Option<Hash>,
    /// When the model's conversation began, if earlier attempts may have made calls.
    pub conversation_began: Option<Timestamp>,
}

/// What the ledger says of a [`OnceWrite`].
#[derive(Debug, PartialEq)]
pub enum OnceStatus<'a> {
    New,
    /// This very request was made.
    Made(&'a CompletedWrite),
    /// The write was made with another request.
    Differs(&'a CompletedWrite),
    /// It was made under another `once_per`, or none, so that the two cannot be compared.
    PeriodChanged(&'a CompletedWrite),
}

impl OnceWrite<'_> {
    /// `finished` is in the order of writing, and `is_same` compares a request with this one's.
    pub fn status<'a>(
        &self,
        finished: &'a [CompletedWrite],
        is_same: impl Fn(&CompletedWrite) -> bool,
    ) -> OnceStatus<'a> {
        let counted = || finished.iter().rev().filter(|done| self.counts(done));
        let in_period =
            || counted().filter(|done| self.period.is_none_or(|it| done.period == Some(it)));
        // A stage's latest write replaces its earlier ones. A tool's calls all count.
        let depth = if self.call.is_some() { usize::MAX } else { 1 };
        if let Some(done) = in_period().take(depth).find(|done| is_same(done)) {
            return OnceStatus::Made(done);
        }
        if let Some(done) = in_period().find(|done| !self.is_another_call(done)) {
            return OnceStatus::Differs(done);
        }
        let expression = |period: Option<Period>| period.map(|period| period.expression);
        let is_changed =
            |period| self.period.is_some() && expression(period) != expression(self.period);
        match counted().next() {
            Some(done) if is_changed(done.period) => OnceStatus::PeriodChanged(done),
            _ => OnceStatus::New,
        }
    }

    fn counts(&self, done: &CompletedWrite) -> bool {
        !self.new_in_each_run || done.run == self.run || self.continued.contains(&done.run)
    }

    /// Within one conversation, a model may call a tool with one set of arguments after another.
    fn is_another_call(&self, done: &CompletedWrite) -> bool {
        let is_known = self.conversation_began.is_none_or(|began| done.at >= Some(began));
        done.run == self.run && is_known && self.call.is_some_and(|call| call != done.basis)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn done(run: &str, request: &str, period: Option<Period>) -> CompletedWrite {
        let content = Hash::of(request.as_bytes());
        CompletedWrite {
            at: None,
            run: run.to_owned(),
            content,
            basis: content,
            identity: None,
            period,
            success: true,
            evidence: Vec::new(),
            before: Vec::new(),
        }
    }

    fn ask(write: &OnceWrite, request: &str, finished: &[CompletedWrite]) -> String {
        match write.status(finished, |done| done.content == Hash::of(request.as_bytes())) {
            OnceStatus::New => "new".to_owned(),
            OnceStatus::Made(done) => format!("made by {}", done.run),
            OnceStatus::Differs(done) => format!("differs from {}", done.run),
            OnceStatus::PeriodChanged(done) => format!("period changed since {}", done.run),
        }
    }

    const PLAIN: OnceWrite = OnceWrite {
        run: "now",
        continued: &[],
        period: None,
        new_in_each_run: false,
        call: None,
        conversation_began: None,
    };

    #[test]
    fn only_the_latest_write_of_a_stage_stands_in() {
        let finished = [done("mon", "a", None), done("tue", "b", None)];
        assert_eq!(ask(&PLAIN, "a", &[]), "new");
        assert_eq!(ask(&PLAIN, "b", &finished), "made by tue");
        assert_eq!(ask(&PLAIN, "a", &finished), "differs from tue");
        assert_eq!(ask(&OnceWrite { new_in_each_run: true, ..PLAIN }, "b", &finished), "new");
    }

    #[test]
    fn each_period_has_one_write() {
        let per = |expression, value| Some(Period::new(expression, value));
        let finished =
            [done("jan", "a", per("item.month", "1")), done("feb", "b", per("item.month", "2"))];
        for (period, request, answer) in [
            (per("item.month", "3"), "b", "new"),
            (per(" item.month ", "1"), "a", "made by jan"),
            (per("item.month", "1"), "b", "differs from jan"),
            (per("vars.month", "3"), "c", "period changed since feb"),
            (per("vars.month", "2"), "b", "period changed since feb"),
            (None, "c", "differs from feb"),
        ] {
            assert_eq!(ask(&OnceWrite { period, ..PLAIN }, request, &finished), answer);
        }
        let added = OnceWrite { period: per("item.month", "1"), ..PLAIN };
        assert_eq!(ask(&added, "a", &[done("mon", "a", None)]), "period changed since mon");
    }

    #[test]
    fn a_tool_takes_new_arguments_only_in_the_run_that_first_called_it() {
        let call = OnceWrite { call: Some(Hash::of(b"c")), ..PLAIN };
        assert_eq!(ask(&call, "c", &[done("now", "a", None)]), "new");
        assert_eq!(ask(&call, "c", &[done("mon", "a", None)]), "differs from mon");
        let both = [done("mon", "c", None), done("mon", "a", None)];
        assert_eq!(ask(&call, "c", &both), "made by mon");
    }
}
