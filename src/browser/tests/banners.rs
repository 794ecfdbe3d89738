//! Cookie banners.

use super::site::Site;
use super::{VIEWPORT, css, eventually, named, only, patiently, start, text};
use crate::browser::{Focus, Policy, Step};

fn banner(labels: &[&str]) -> String {
    let button = |label| {
        format!(
            "<button onclick='this.parentNode.replaceWith(`chose ${{this.innerText}}`)'>{label}</button>"
        )
    };
    let buttons: String = labels.iter().map(button).collect();
    format!("<div style='position:fixed;inset:0;background:#fff'>We use cookies. {buttons}</div>")
}

#[tokio::test]
async fn banners_get_the_necessary_only_answer_or_none() {
    let site = Site::start().await;
    let browser = start(Policy { forbid: vec![named("button", "Deny")], ..only(&site) }).await;
    let page = browser.page(VIEWPORT).await.unwrap();

    for refusal in ["Only necessary cookies", "Alle ablehnen", "Continuer sans accepter →"] {
        let url = site.page("/", &banner(&["Accept all", refusal]));
        page.open(&url, patiently()).await.unwrap();
        assert_eq!(text(&page).await, format!("chose {refusal}"));
    }
    let platform = "<div><template shadowrootmode=open>
        <button data-testid=uc-deny-all-button onclick='this.replaceWith(`chose`)'>Nope</button>";
    page.open(&site.page("/", platform), patiently()).await.unwrap();
    assert_eq!(text(&page).await, "chose");

    let invitation = "<p>Bake cookies with us? <button onclick='this.replaceWith(`chose`)'>Decline";
    for body in [&banner(&["Accept all", "OK", "Reject and subscribe", "Deny"]), invitation] {
        page.open(&site.page("/", body), patiently()).await.unwrap();
        assert!(!text(&page).await.contains("chose"), "{body}");
    }

    let late = format!(
        "<button id=more>More</button><template>{}</template><script>
         more.onclick = () => document.body.append(document.querySelector('template').content.cloneNode(true));
         </script>",
        banner(&["Accept all", "Reject all"])
    );
    page.open(&site.page("/", &late), patiently()).await.unwrap();
    let answers = async || text(&page).await.matches("chose Reject all").count();
    for _ in 0..2 {
        page.perform(&Step::Click(css("#more")), patiently()).await.unwrap();
    }
    assert_eq!(answers().await, 1);
    page.screenshot(&Focus::Viewport, None, patiently()).await.unwrap();
    eventually("the second banner is answered", async || answers().await == 2).await;
    browser.shutdown().await;
}
