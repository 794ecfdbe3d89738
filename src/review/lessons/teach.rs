//! Derives lessons from an acceptance, and refuses those that other pages contradict.

use std::collections::HashSet;

use crate::engine::{ItemNo, LessonId, Reason};
use crate::error::Error;
use crate::lesson::{Content, Lesson};
use crate::memory::Proposal;
use crate::product::{self, Answer};
use crate::review::run_view::RunView;
use crate::review::transaction::ReviewTransaction;
use crate::time::Timestamp;
use crate::value::Value;

/// A lesson is tried on this many of its shop's pages, from this many runs.
const MAX_PAGES_TRIED: usize = 500;
const MAX_RUNS_TRIED: usize = 7;

impl ReviewTransaction<'_> {
    /// Adds the lessons with which the item would be verified with `output`. The inner error says
    /// why there are none.
    pub(in crate::review) fn teach(
        &mut self,
        number: ItemNo,
        proposal: &Proposal,
        output: &Value,
        at: Option<usize>,
    ) -> Result<Result<Vec<LessonId>, String>, Error> {
        let view = self.view;
        let key = view.item(number)?.key;
        let checks = proposal.teachable_checks().into_iter();
        let mut contents: Vec<_> =
            checks.map(|(check, about)| (key.clone(), Content::Item { check, about })).collect();
        if let Some(page) = proposal.product_page()
            && let Some((price, currency)) = price_in(output, proposal)
        {
            let answer = Answer { price, currency: &currency, at };
            match product::teach(page.source(), &page.lessons(&view.lessons), &answer) {
                Ok(new) => contents
                    .extend(new.into_iter().map(|it| (page.shop.clone(), Content::Shop(it)))),
                Err(why) => return Ok(Err(why)),
            }
        }
        if contents.is_empty() {
            return Ok(Err(
                "It is about this item alone, and is remembered without one.".to_owned()
            ));
        }
        let journal = view.journal(number)?;
        let evidence: Vec<_> = journal.iter().flat_map(|it| it.event.pieces()).cloned().collect();
        let lessons = contents.into_iter().map(|(subject, content)| Lesson {
            id: Lesson::id_of(&view.run.task, &subject, &content),
            task: view.run.task.clone(),
            subject,
            content,
            by: self.reviewer.by.clone(),
            at: Timestamp::now(),
            taught_on: key.clone(),
            found_wrong: Vec::new(),
            evidence: evidence.clone(),
        });
        let lessons: Vec<Lesson> = lessons.collect();
        if let Some(why) = view.contradiction(&lessons, Some(&key))? {
            return Ok(Err(why));
        }
        let ids = lessons.iter().map(|lesson| lesson.id).collect();
        lessons.into_iter().for_each(|lesson| self.lessons.add(lesson));
        Ok(Ok(ids))
    }
}

impl RunView {
    /// The lessons that an accepted output speaks against, though they did not read its page: a
    /// suspended one that would read another price, and one that gives its amount another currency.
    pub(in crate::review) fn lessons_against(
        &self,
        proposal: &Proposal,
        output: &Value,
    ) -> Vec<LessonId> {
        let Some((page, accepted)) = proposal.product_page().zip(price_in(output, proposal)) else {
            return Vec::new();
        };
        let is_against = |lesson: &&Lesson| {
            let Content::Shop(content) = &lesson.content else { return false };
            let mut others = page.lessons(&self.lessons);
            others.retain(|other| other != content);
            let with = [&others[..], std::slice::from_ref(content)].concat();
            if let product::Lesson::Currency { code, .. } = content {
                let gives_code = |lessons| {
                    let reading = product::read_for_review(page.source(), lessons);
                    let mut amounts = reading.into_iter().flat_map(|it| it.candidates);
                    amounts.any(|it| it.price == Some(accepted.0) && it.code == Some(code))
                };
                return *code != accepted.1 && gives_code(&with) && !gives_code(&others);
            }
            lesson.is_suspended() && {
                let reading = product::read_with(page.source(), &with);
                reading.lessons.contains(&others.len())
                    && reading.price.is_some_and(|it| it != accepted.0)
            }
        };
        let of_shop = self.lessons.iter().filter(|lesson| lesson.subject == page.shop);
        of_shop.filter(is_against).map(|lesson| lesson.id).collect()
    }

    /// A page whose verified or accepted price the lessons would change, or whose wrong price they
    /// would give. Each item's latest such page is tried, apart from those of `except`.
    pub(super) fn contradiction(
        &self,
        new: &[Lesson],
        except: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let about_shops = new.iter().filter(|it| matches!(it.content, Content::Shop(_)));
        let shops: HashSet<&String> = about_shops.map(|lesson| &lesson.subject).collect();
        let all = [&self.lessons[..], new].concat();
        let mut tried: HashSet<String> = except.map(str::to_owned).into_iter().collect();
        let mut runs = self.snapshot.runs()?;
        runs.retain(|run| run.task == self.run.task);
        runs.sort_by_key(|run| (run.number == self.run.number, run.number));
        for run in runs.iter().rev().take(MAX_RUNS_TRIED) {
            let view = Self::open(&self.store, Some(&run.id))?;
            if !view.hosts.iter().any(|host| shops.contains(host)) {
                continue;
            }
            for number in 0..run.total {
                let item = view.item(number)?;
                let is_in_shop =
                    view.hosts.get(item.lane as usize).is_some_and(|it| shops.contains(it));
                if !is_in_shop || tried.contains(&item.key) || tried.len() > MAX_PAGES_TRIED {
                    continue;
                }
                let state = view.state(number)?;
                let lasts = state.reviewed.answers.last().is_none_or(|answer| answer.lasts);
                if lasts
                    && (state.status.has_output() || state.reason() == Some(Reason::FoundWrong))
                {
                    if let Some(how) = view.contradicts(number, &all)? {
                        return Ok(Some(format!(
                            "It would {how} for {}, in {}.",
                            item.key, run.id
                        )));
                    }
                    tried.insert(item.key);
                }
            }
        }
        Ok(None)
    }

    /// How reading an item's page with these lessons would go against its result.
    fn contradicts(&self, number: ItemNo, lessons: &[Lesson]) -> Result<Option<String>, Error> {
        let state = self.state(number)?;
        let Ok(ending) = self.ending(number, &state) else { return Ok(None) };
        let proposal = ending.attempt(self).propose();
        let known = self.last_output(&state)?.and_then(|output| price_in(&output, &proposal));
        let Some((page, known)) = proposal.product_page().zip(known) else { return Ok(None) };
        let reading = product::read_with(page.source(), &page.lessons(lessons));
        let read = reading.price.zip(reading.currency);
        if read == price_in(&proposal.output, &proposal) {
            return Ok(None);
        }
        let (price, currency) = &known;
        let status = state.status.to_string().to_lowercase();
        Ok(match (read, state.status.has_output()) {
            (Some(read), false) if read == known => {
                Some(format!("read the {price} {currency} that was found wrong"))
            }
            (Some((other, code)), true) if (other, &code) != (*price, currency) => {
                Some(format!("read {other} {code} where {price} {currency} was {status}"))
            }
            (None, true) if state.status == crate::engine::Status::Verified => {
                Some(format!("go against the {price} {currency} that was verified"))
            }
            _ => None,
        })
    }
}

fn price_in(output: &Value, proposal: &Proposal) -> Option<(rust_decimal::Decimal, String)> {
    let field = |name| output.get(proposal.output_for(name)?);
    let Value::Decimal(price) = field("price")? else { return None };
    Some((*price, field("currency")?.as_str()?.to_owned()))
}
