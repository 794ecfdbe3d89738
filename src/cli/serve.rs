//! `serve`: the review page.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use clap::Args;

use super::args::Global;
use super::console;
use super::exit::{CliError, CliResult, Exit};
use super::signals::Signals;
use crate::error::Error;
use crate::process;
use crate::web::Server;

const MIN_READ_TOKEN_BYTES: usize = 16;

/// The flags of `serve`.
#[derive(Args)]
pub struct ServeArgs {
    /// The port on 127.0.0.1; 0 takes any free one
    #[arg(long, default_value_t = 8716)]
    port: u16,
    /// Who decides, unless the page names someone [default: the user who is logged in]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// A file with a permanent read-only token, such as Prometheus needs
    #[arg(long, value_name = "FILE")]
    read_token_file: Option<PathBuf>,
}

impl ServeArgs {
    pub fn on_any_port() -> Self {
        Self { port: 0, by: None, read_token_file: None }
    }
}

pub async fn serve(global: &Global, args: ServeArgs) -> CliResult {
    if process::started_by_agent() {
        let why = "an agent cannot start `serve`, because it could then approve its own work";
        return Err(Error::usage(why).into());
    }
    let read_token = args.read_token_file.as_deref().map(read_token).transpose()?;
    let mut signals = Signals::catch()?;
    let server = Server::bind(global.store.clone(), args.port, args.by, read_token).await?;
    let (first_page, resumes) = (server.first_page(global.run())?, server.resumes());
    let link = first_page.map_or_else(|| server.link(), Ok)?;
    if output_is_a_file() {
        tracing::warn!("the link is going into a file, and whoever reads it can approve items");
    }
    console::print(&format!("The review page is open until Ctrl-C:\n  {link}"))?;
    let exit = tokio::select! {
        ended = server.run() => ended.map(|()| Exit::Success)?,
        exit = signals.recv() => exit,
    };
    tokio::select! {
        () = resumes.stop() => Ok(exit),
        _ = signals.recv() => Ok(exit),
    }
}

fn read_token(path: &Path) -> Result<String, CliError> {
    let text = fs::read(path).map_err(|cause| CliError::at(path, "read", &cause))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&text);
    let token = text.trim();
    if token.len() < MIN_READ_TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let rule = format!("{MIN_READ_TOKEN_BYTES} or more ASCII characters, with no spaces");
        let why = format!("{} must hold one token of {rule}", path.display());
        return Err(Error::Usage(why).into());
    }
    Ok(token.to_owned())
}

fn output_is_a_file() -> bool {
    let output = std::io::stdout().as_fd().try_clone_to_owned().map(File::from);
    output.and_then(|output| output.metadata()).is_ok_and(|it| it.is_file())
}
