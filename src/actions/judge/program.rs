//! Programs as verifiers: the task's own, and Tesseract.

use std::io::Write;
use std::process::Stdio;

use tempfile::NamedTempFile;
use tokio::process::Command;

use super::{JudgeContext, JudgeError, JudgeFindings, Package, Result};
use crate::actions::ProcessOutput;
use crate::engine::{Blob, EvidenceKind};
use crate::expr::{Scope, Template};
use crate::llm::json_within;
use crate::process::mark_as_agent;

impl JudgeContext<'_> {
    /// Its name, and its findings.
    pub(super) async fn ask_program(
        &mut self,
        run: &[Template],
        package: &Package,
        scope: &Scope,
    ) -> Result<(String, JudgeFindings)> {
        let words = run.iter().map(|word| word.text(scope)).collect::<Result<Vec<_>, _>>();
        let words = words.map_err(|cause| JudgeError::Unclear(cause.0))?;
        let name = words.first().map_or("", String::as_str);
        let picture = package.screenshot.as_deref().map(save).transpose()?;
        let mut command = Command::new(name);
        command
            .args(words.iter().skip(1))
            .envs(picture.iter().map(|file| ("COUNTERFOIL_SCREENSHOT", file.path())));
        let input = serde_json::to_string(package).unwrap_or_default();
        let printed = self.run(name, command, &input).await?;
        let findings = json_within(&printed).map_err(|cause| {
            JudgeError::Unclear(format!("The findings of {name} are malformed: {cause}"))
        })?;
        Ok((format!("the program {name}"), findings))
    }

    pub(super) async fn read_by_tesseract(&mut self, image: &[u8]) -> Result<String> {
        let picture = save(image)?;
        let mut command = Command::new("tesseract");
        // Mode 11 looks for text anywhere, as a page has it. Its threads only slow a busy machine.
        command.arg(picture.path()).args(["stdout", "--psm", "11"]).env("OMP_THREAD_LIMIT", "1");
        self.run("tesseract", command, "").await
    }

    async fn run(&mut self, name: &str, mut command: Command, input: &str) -> Result<String> {
        command
            .current_dir(&self.task.definition.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        mark_as_agent(&mut command);
        let running = self.watchdog.spawn(command);
        let running = running
            .map_err(|cause| JudgeError::Unclear(format!("Could not start {name}: {cause}")))?;
        let output = ProcessOutput::with(running, input, self.timeout).await;
        // What it said is in the evidence, from which secrets are taken whole.
        let fault = output.fault(name, |_| Vec::new());
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        self.replies.push(Blob::new(EvidenceKind::Output, output.stdout));
        self.replies.extend(fault.as_ref().map(|_| Blob::new(EvidenceKind::Stderr, output.stderr)));
        fault.map_or(Ok(printed), |fault| Err(JudgeError::Unclear(fault.detail)))
    }
}

fn save(picture: &[u8]) -> Result<NamedTempFile> {
    let saved = NamedTempFile::new().and_then(|mut file| file.write_all(picture).map(|()| file));
    saved.map_err(|why| JudgeError::Unclear(format!("Could not hand over the screenshot: {why}")))
}
