//! A reader's panic is a fault of its item, and not of the run or the recheck.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::ActionOutcome;
use crate::engine::{Fault, Reason};
use crate::text::shorten;

pub fn read_or_crash(read: impl FnOnce() -> ActionOutcome) -> ActionOutcome {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| reader_crashed(message(&*panic)))
}

fn message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it gave no message")
}

pub fn reader_crashed(cause: &str) -> ActionOutcome {
    let detail = format!("The reader crashed: {}", shorten(cause, 300));
    Fault::halted(Reason::Crashed, "reader crashed", detail).into()
}

#[cfg(test)]
mod tests {
    use super::read_or_crash;

    #[test]
    fn a_readers_panic_becomes_a_fault_with_its_message() {
        let plain = read_or_crash(|| panic!("no node"));
        assert_eq!(plain.fault.unwrap().detail, "The reader crashed: no node");
        let name = String::from("price");
        let formatted = read_or_crash(|| panic!("no {name}"));
        assert_eq!(formatted.fault.unwrap().detail, "The reader crashed: no price");
    }
}
