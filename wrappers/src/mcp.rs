//! The Model Context Protocol over standard input and output.

use std::error::Error;
use std::pin::Pin;

use rmcp::service::DynService;
use rmcp::{RoleServer, ServiceExt};

/// A session with one client. It is boxed, since an `async fn` is compiled where it is awaited.
pub type Session = Pin<Box<dyn Future<Output = Result<(), Box<dyn Error + Send + Sync>>> + Send>>;

/// Serves one client until it disconnects.
pub fn serve_stdio(server: Box<dyn DynService<RoleServer>>) -> Session {
    Box::pin(async move {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}
