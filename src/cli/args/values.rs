//! Lets flags take the library's enums, with each variant's documentation as its help.

use clap::ValueEnum;
use clap::builder::PossibleValue;
use strum::{EnumMessage, VariantArray};

use crate::engine::{Reason, Status};
use crate::report::{Direction, Position};
use crate::tables::Format;

macro_rules! flag_values {
    ($($kind:ty),*) => {$(
        impl ValueEnum for $kind {
            fn value_variants<'a>() -> &'a [Self] {
                Self::VARIANTS
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                let help = self.get_documentation().unwrap_or_default().trim_end_matches('.');
                Some(PossibleValue::new(<&str>::from(self)).help(help))
            }
        }
    )*};
}

flag_values!(Direction, Format, Position, Reason, Status);
