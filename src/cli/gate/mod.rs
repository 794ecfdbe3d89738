//! `exec`, `gate`, `hook`, `status` and `mcp`.

use clap::Subcommand;

use super::args::Global;
use super::{Exit, Failure};

#[derive(Subcommand)]
pub enum Command {}

pub fn dispatch(_: &Global, command: Command) -> Result<Exit, Failure> {
    match command {}
}
