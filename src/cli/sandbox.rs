//! The `sandbox` command.

use std::time::Duration;

use super::console;
use super::exit::{CliResult, Exit};
use crate::demo::sandbox::{self, API_KEY, FIRST_BUILD, PASSWORD};
use crate::web;

pub async fn serve(port: u16, token_life: Duration, rate: u32) -> CliResult {
    let listener = web::listen(port).await?;
    let api = format!("http://{}", listener.local_addr()?);
    console::print(&format!(
        "The sandbox is at {api}, until Ctrl-C. In another terminal:\n  \
         export API_KEY={API_KEY} PUBLISH_TOKEN={API_KEY} SMOKE_PASSWORD={PASSWORD}\n  \
         curl -O {api}/catalogue.xlsx && counterfoil run prices --input catalogue.xlsx --delay 0\n  \
         counterfoil run match-cheapest --var api={api}\n  \
         counterfoil run intake --var api={api}\n  \
         printf 'sku,price\\nSKU-001,19.90\\nSKU-002,24.50\\n' | counterfoil run reprice --input - --var api={api}\n  \
         counterfoil run deploy-smoke --var site={api} --var change={FIRST_BUILD}\n  \
         printf 'slug,title,body,sources\\nhello,Hello,Some news.,{api}/sources/1\\n' | counterfoil run publish --input - --var site={api}\n\
         A POST to {api}/reset resets all of its data."
    ))?;
    sandbox::serve(listener, token_life, rate).await?;
    Ok(Exit::Success)
}
