//! Starts Chromium through its WebDriver server.

use std::path::Path;
use std::process::Stdio;

use serde_json::{Map, Value, json};
use thirtyfour::WebDriver;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{ChildStdout, Command};

use super::error::StartError;
use super::installation::Installation;
use super::policy::Policy;
use super::profile_dir::ProfileDir;
use crate::credentials::without_url_passwords;
use crate::process::{self, Supervised, Watchdog};
use crate::text::one_line;

const DRIVER_TRIES: u32 = 5;

const ARGUMENTS: &[&str] = &[
    "--headless",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-extensions-with-background-pages",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-gpu",
    "--disable-quic",
    "--disable-smooth-scrolling",
    "--disable-sync",
    "--deny-permission-prompts",
    // A headless shell reads no preferences.
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--hide-scrollbars",
    "--mute-audio",
    "--disable-field-trial-config",
    "--disable-infobars",
    "--force-prefers-reduced-motion",
    // Without this, a screenshot can wait for ever for its window to be drawn.
    "--enable-features=CDPScreenshotNewSurface",
    // Nobody sees a window, yet each change to it is drawn. So windows are low and still, and a
    // page is given its size by emulation. The width stays, as pages lay out by `outerWidth`.
    "--screen-info={1280x64}",
    "--animation-duration-scale=0",
    // Each tile is a task and a piece of shared memory, so a few large ones cost less.
    "--default-tile-width=1280",
    "--default-tile-height=384",
    // A page is gone before the optimisation of its scripts has paid for itself.
    "--js-flags=--disable-optimizing-compilers",
];

const DISABLED_FEATURES: &[&str] = &[
    // These send requests that cannot be intercepted.
    "Reporting",
    "NetworkErrorLogging",
    "Prerender2",
    "FedCm",
    "AutofillServerCommunication",
    "OptimizationHints",
    "Translate",
    "MediaRouter",
    // These show a document other than the one asked for.
    "BackForwardCache",
    "HttpsUpgrades",
    "HttpsFirstBalancedModeAutoEnable",
    "PaintHolding",
    // These cost time and memory for each window or page, to no purpose here.
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    "InitialWebUI",
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    // These tune the allocator for a renderer whose page stays.
    "PartitionAllocLargeEmptySlotSpanRing",
    "PartitionAllocStraightenLargerSlotSpanFreeLists",
    "PartitionAllocSortSmallerSlotSpanFreeLists",
];

/// What to ask of any WebDriver server, ours or not.
pub fn capabilities(more_arguments: &[String]) -> Value {
    let mut arguments: Vec<String> = ARGUMENTS.iter().map(|&flag| flag.to_owned()).collect();
    arguments.push(format!("--disable-features={}", DISABLED_FEATURES.join(",")));
    arguments.extend_from_slice(more_arguments);
    if process::is_root() {
        arguments.push("--no-sandbox".into());
    }
    json!({
        "browserName": "chrome",
        "pageLoadStrategy": "none",
        "unhandledPromptBehavior": "dismiss",
        "goog:chromeOptions": {
            "args": arguments,
            "excludeSwitches": ["enable-logging"],
            "prefs": {
                "webrtc.ip_handling_policy": "disable_non_proxied_udp",
                "net.network_prediction_options": 2,
                "download_restrictions": 3,
            },
        },
    })
}

/// Opens a session that is not ended on drop, because thirtyfour would block to do that.
pub async fn new_session(
    server: &str,
    capabilities: Value,
    client: reqwest::ClientBuilder,
) -> Result<WebDriver, String> {
    let capabilities: Map<String, Value> =
        serde_json::from_value(capabilities).map_err(|error| error.to_string())?;
    let client = client.build().map_err(|error| error.to_string())?;
    let session = WebDriver::builder(server, capabilities).client(client).connect().await;
    let session = session.map_err(|error| without_trace(&error))?;
    session.clone().leak().map_err(|error| error.to_string())?;
    Ok(session)
}

/// A WebDriver error without the driver's stack trace.
pub fn without_trace(error: &thirtyfour::error::WebDriverError) -> String {
    let text = error.to_string();
    let message = text.split("Stacktrace").next().unwrap_or_default();
    one_line(&without_url_passwords(message))
}

/// The driver and the browser. Dropping this kills both.
pub struct Chromium {
    pub driver: Supervised,
    /// The address of the browser-level DevTools socket.
    pub devtools: String,
    /// The tab that the driver opened, which is of no use here.
    pub first_tab: String,
    folder: ProfileDir,
}

impl Chromium {
    /// Starts a browser whose own traffic goes to the SOCKS server at `proxy_port`.
    pub async fn launch(
        installation: &Installation,
        watchdog: &Watchdog,
        policy: &Policy,
        proxy_port: u16,
    ) -> Result<Self, StartError> {
        let folder = ProfileDir::create_in(&std::env::temp_dir()).map_err(StartError::failed)?;
        let profile = folder.path().join("profile");
        let (driver, port) = start_driver(installation, watchdog, folder.path(), &[]).await?;

        let mut arguments = vec![
            format!("--user-data-dir={}", profile.display()),
            format!("--proxy-server=socks5://127.0.0.1:{proxy_port}"),
            "--proxy-bypass-list=<-loopback>".into(),
            // A headless shell's window does not grow to fill the screen.
            "--window-size=1280,64".into(),
            // Names are resolved by the proxy. A look-up of the browser's own could carry data out.
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into(),
        ];
        // HTTP/2 has no way to ask for a connection to be closed after one request.
        arguments.extend(policy.closes_connections.then(|| "--disable-http2".into()));
        let mut capabilities = capabilities(&arguments);
        capabilities["browserName"] = installation.browser_name().into();
        capabilities["goog:chromeOptions"]["binary"] =
            installation.chromium.to_string_lossy().into();
        let client = reqwest::Client::builder().no_proxy();
        let session = new_session(&format!("http://127.0.0.1:{port}"), capabilities, client)
            .await
            .map_err(StartError::Failed)?;

        let first_tab =
            session.window().await.map_err(|error| StartError::Failed(without_trace(&error)))?;

        let address = std::fs::read_to_string(profile.join("DevToolsActivePort"))
            .map_err(|error| StartError::Failed(format!("it has no DevTools port: {error}")))?;
        let devtools = format!("ws://127.0.0.1:{}", address.lines().collect::<String>());
        Ok(Self { driver, devtools, first_tab: first_tab.to_string(), folder })
    }

    /// Kills the processes and removes their files. This blocks.
    pub fn destroy(self) {
        drop(self.driver);
        self.folder.remove();
    }
}

/// The driver picks a port that is free for IPv6, and exits if it is taken for IPv4.
pub async fn start_driver(
    installation: &Installation,
    watchdog: &Watchdog,
    folder: &Path,
    flags: &[&str],
) -> Result<(Supervised, u16), StartError> {
    let program = installation.driver.display();
    for _ in 0..DRIVER_TRIES {
        let mut command = Command::new(&installation.driver);
        command.arg("--port=0").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        // A killed browser removes nothing, so all that it writes goes into one folder.
        command.env("TMPDIR", folder).env("XDG_CONFIG_HOME", folder).args(flags);
        let driver = watchdog.spawn(command);
        let mut driver =
            driver.map_err(|error| StartError::Failed(format!("{program}: {error}")))?;
        if let Some(port) = announced_port(driver.child.stdout.take()).await {
            return Ok((driver, port));
        }
    }
    Err(StartError::Failed(format!("{program} exited at once")))
}

async fn announced_port(output: Option<ChildStdout>) -> Option<u16> {
    let mut lines = BufReader::new(output?).lines();
    loop {
        let line = lines.next_line().await.ok()??;
        if let Some((_, port)) = line.split_once("started successfully on port ") {
            let mut rest = lines.into_inner();
            // The driver would stall on a full pipe.
            tokio::spawn(async move { tokio::io::copy(&mut rest, &mut tokio::io::sink()).await });
            return port.trim_end_matches('.').parse().ok();
        }
    }
}
