//! A person's decisions on items. They need no runner, and work while one goes on.

use std::sync::Arc;

use super::sheet::{Book, Sheet};
use crate::Error;
use crate::engine::{Event, Held, Reason, Ruling, known_output};
use crate::spec::Task;
use crate::store::{ItemNo, RunHeader, RunId, Store};

/// Who decides, and why.
pub struct Signature {
    pub by: String,
    pub why: Option<String>,
}

impl Signature {
    /// By the user who is logged in, unless someone else is named.
    pub fn new(by: Option<String>, why: Option<String>) -> Self {
        let user = || ["USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Self { by: by.or_else(user).unwrap_or_else(|| "an unnamed user".to_owned()), why }
    }

    pub(super) fn sign(&self, sheet: &mut Sheet, ruling: Ruling) -> Result<(), Error> {
        sheet.record_by(&self.by, self.why.as_deref(), Event::Ruling(ruling))
    }
}

pub enum Selection<'a> {
    Keys(&'a [String]),
    /// All that need a person for one of these reasons, or with none given, for any.
    Waiting(&'a [Reason]),
}

impl Store {
    /// Rules on all the items named, or on none of them, and says on how many.
    pub(crate) async fn review(
        &self,
        run: Option<&RunId>,
        items: Selection<'_>,
        ruling: &Ruling,
        signature: &Signature,
    ) -> Result<usize, Error> {
        let run = self.find_run(run)?;
        let task = Task::thaw(self.snapshot()?.frozen(run.number)?.definition)?;
        let book = Book::open(self, &run, Arc::new(task))?;
        let (numbers, mut receipts) = (self.eligible(&book, items, ruling)?, Vec::new());
        for &number in &numbers {
            let mut sheet = Sheet::load(book.clone(), number)?;
            let ruling = match ruling {
                Ruling::Accept { .. } => {
                    Ruling::Accept { output: Some(unproved_output(&mut sheet)?) }
                }
                other => other.clone(),
            };
            signature.sign(&mut sheet, ruling)?;
            receipts.extend(sheet.submit()?);
        }
        for receipt in receipts {
            receipt.durable().await?;
        }
        Ok(numbers.len())
    }

    fn eligible(
        &self,
        book: &Book,
        items: Selection,
        ruling: &Ruling,
    ) -> Result<Vec<ItemNo>, Error> {
        let (snapshot, run, mut numbers) = (self.snapshot()?, &book.header, Vec::new());
        match items {
            Selection::Keys(keys) => {
                for number in self.find_items(run, keys)? {
                    let state = snapshot.state(run.number, number)?;
                    if !state.allows(ruling) {
                        let (key, reason) =
                            (snapshot.item(run.number, number)?.key, state.reason());
                        let reason =
                            reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
                        return Err(Error::Usage(format!(
                            "{key} is {}{reason}, and {}; nothing was decided",
                            state.status,
                            requirement(ruling)
                        )));
                    }
                    numbers.push(number);
                }
            }
            Selection::Waiting(reasons) => {
                for number in snapshot.escalated(run.number, usize::MAX)? {
                    let state = snapshot.state(run.number, number)?;
                    // Trying a draft again would only show it again.
                    let by_default =
                        *ruling != Ruling::Reopen || state.reason() != Some(Reason::Approval);
                    let chosen = reasons.is_empty() && by_default
                        || state.reason().is_some_and(|reason| reasons.contains(&reason));
                    numbers.extend((chosen && state.allows(ruling)).then_some(number));
                }
            }
        }
        Ok(numbers)
    }

    pub(super) fn find_items(
        &self,
        run: &RunHeader,
        keys: &[String],
    ) -> Result<std::collections::BTreeSet<ItemNo>, Error> {
        let snapshot = self.snapshot()?;
        let find = |key: &String| {
            snapshot
                .find_item(run.number, key)?
                .ok_or_else(|| Error::Usage(format!("the run {} has no item {key:?}", run.id)))
        };
        keys.iter().map(find).collect()
    }
}

fn requirement(ruling: &Ruling) -> &'static str {
    match ruling {
        Ruling::Approve => "only a draft that waits for approval can be approved",
        Ruling::Settle { .. } => "only a write with an unknown outcome can be settled",
        Ruling::Accept { .. } => {
            "only an item that needs a person, or was rejected, can be accepted"
        }
        _ => "that decision does not apply to it",
    }
}

fn unproved_output(sheet: &mut Sheet) -> Result<Held, Error> {
    sheet.recall_scope()?;
    let (held, blob) = Held::new(known_output(&sheet.book.task, &sheet.scope));
    sheet.blobs.extend(blob);
    Ok(held)
}
