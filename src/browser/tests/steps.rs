//! Steps, and the ones that are refused.

use super::site::Site;
use super::{after_millis, css, named, only, patiently, start, text, visit};
use crate::browser::{Mode, Moment, Page, PageError, Policy, Step};

async fn perform(page: &Page, step: Step) {
    page.perform(&step, patiently()).await.unwrap_or_else(|error| panic!("{step:?}: {error}"));
}

pub async fn assert_forbidden(page: &Page, step: Step) {
    let result = page.perform(&step, patiently()).await;
    assert!(
        matches!(result, Err(PageError::Forbidden(_) | PageError::Withheld(_))),
        "{step:?}: {result:?}"
    );
}

fn press(key: &str) -> Step {
    Step::Press(key.into())
}

#[tokio::test]
async fn steps_work_and_a_read_stage_sends_nothing() {
    let (site, outside) = (Site::start().await, Site::start().await);
    let body = r#"<p id=log></p>
        <form action=/search><input name=q aria-label=Search value=old oninput="log.append(value)"></form>
        <select aria-label=Size onchange="log.append(value)"><option>Small<option value=L>Large</select>
        <button id=more onclick="navigator.sendBeacon('/beacon');
            setTimeout(() => log.insertAdjacentHTML('beforeend', '<i>late</i>'), 300)">More</button>
        <button id=query onclick="fetch('/graphql', { method: 'POST' })">Query</button>
        <button id=save onclick="fetch('/save', { method: 'POST' })">Save</button>
        <a id=away href=OUTSIDE>Away</a> <a id=tab href=OUTSIDE target=_blank>Away</a>
        <input id=slippery onfocus="other.focus()"><input id=other oninput="log.append('stolen')">
        <div style="height:3000px"></div><script>onscroll = () => { log.append('end'); onscroll = null }</script>"#;
    let url = site.page("/", &body.replace("OUTSIDE", outside.url("/").as_str()));
    let read_posts = std::sync::Arc::new(|url: &url::Url| url.path() == "/graphql");
    let browser = start(Policy { read_posts, ..only(&site) }).await;
    let page = visit(&browser, &url).await;
    let search = || Step::Fill(named("textbox", "search"), "'tea'".into());

    perform(&page, search()).await;
    for key in ["Enter", "Space", "a"] {
        assert_forbidden(&page, press(key)).await;
    }
    perform(&page, Step::Select(named("combobox", "size"), "large".into())).await;
    perform(&page, Step::Click(named("button", "more"))).await;
    perform(&page, Step::Wait(css("i"))).await;
    perform(&page, Step::Click(css("#query"))).await;
    for step in [Step::Wait(css("#absent")), Step::Fill(css("#slippery"), "secret".into())] {
        let result = page.perform(&step, after_millis(1000)).await;
        assert!(
            matches!(result, Err(PageError::NotFound(_) | PageError::TimedOut(_))),
            "{result:?}"
        );
    }
    perform(&page, Step::Scroll(None)).await;
    assert!(text(&page).await.starts_with("'tea'Llateend\n"), "{}", text(&page).await);
    for selector in ["#save", "#away", "#tab"] {
        assert_forbidden(&page, Step::Click(css(selector))).await;
    }
    assert_eq!(site.requests(), ["GET /", "POST /graphql"]);
    assert_eq!(outside.connections(), 0);

    page.set_mode(Mode::Write);
    perform(&page, Step::Click(css("#save"))).await;
    perform(&page, search()).await;
    perform(&page, press("Enter")).await;
    assert!(site.got("POST /save"));
    assert_eq!(page.document().unwrap().url, site.url("/search?q=%27tea%27"));
    browser.shutdown().await;
}

#[tokio::test]
async fn a_forbidden_element_is_never_activated() {
    let site = Site::start().await;
    let body = r#"<p id=log>log:</p><script>const bought = () => log.append('bought')</script>
        <form onsubmit="bought(); return false"><input id=quantity>
          <button id=buy onmousedown="bought()" onkeydown="bought()"><b id=child>Add to cart</b> now</button></form>
        <label id=label for=hidden>Yes</label><button id=hidden hidden onclick="bought()">Add to cart</button>
        <button id=proxy onclick="document.getElementById('hidden').click()">Details</button>
        <button id=submitter onclick="document.forms[0].requestSubmit()">Go</button>
        <p style="position:relative"><button id=under>Under</button>
          <span class=pay onclick="bought()" style="position:absolute;inset:0"></span></p>
        <div id=closed style="display:inline-block"><template shadowrootmode=closed>
          <button onclick="bought()">Add to cart</button></template></div>
        <iframe id=frame srcdoc="<button style='position:fixed;inset:0' onclick='parent.log.append(`bought`)'>Add to cart"></iframe>
        <button id=fine onclick="log.append('fine')">Fine</button>"#;
    let forbid = vec![named("button", "Add to cart"), css(".pay")];
    let browser = start(Policy { forbid, ..only(&site) }).await;
    let page = visit(&browser, &site.page("/", body)).await;
    page.set_mode(Mode::Write);

    assert_forbidden(&page, Step::Click(named("button", "now"))).await;
    for id in ["buy", "child", "label", "proxy", "submitter", "under", "closed", "frame"] {
        assert_forbidden(&page, Step::Click(css(&format!("#{id}")))).await;
    }
    perform(&page, Step::Fill(css("#quantity"), "2".into())).await;
    assert_forbidden(&page, press("Enter")).await;
    perform(&page, press("Tab")).await;
    assert_forbidden(&page, press("Enter")).await;
    assert_forbidden(&page, press("Space")).await;
    perform(&page, Step::Click(css("#fine"))).await;
    assert!(text(&page).await.starts_with("log:fine\n"), "{}", text(&page).await);
    browser.shutdown().await;
}

#[tokio::test]
async fn a_field_holds_the_value_that_was_given_or_the_step_fails() {
    let site = Site::start().await;
    let body = r#"<input id=number type=number step=any><input id=short maxlength=8>
        <input id=digits oninput="value = value.replace(/\D/g, '')">
        <input id=cents oninput="value = (value / 100).toFixed(2)"><input id=plain oninput="value = +value">
        <input id=card oninput="value = value.replace(/\d{4}/g, '$& ')">
        <select id=size><option>Small<option>X-Large<option>42.5<option value=m>Medium (+5,00 zł)</select>
        <select id=sold-out onchange="value = 'Small'"><option>Small<option>Large</select>
        <select id=actions onchange="value = ''"><option value="">Do<option>Copy</select>
        <select name=colour onchange="value = ''"><option value="">Choose<option>Red</select>
        <input id=grouped oninput="value = value.replaceAll('.', '')">
        <input id=whole oninput="if (!/^\d*$/.test(value)) value = ''">
        <p id=shown></p><button onclick="shown.append(number.value, ' ', card.value, size.value)">Show</button>"#;
    let browser = start(only(&site)).await;
    let page = visit(&browser, &site.page("/", body)).await;
    let fill = |field, text: &str| Step::Fill(css(field), text.into());
    let select = |list, option: &str| Step::Select(css(list), option.into());

    for step in [
        fill("#number", "19,90"),
        fill("#short", "1234567890"),
        fill("#digits", "19,90 €"),
        fill("#cents", "19"),
        fill("#digits", "1.250"),
        fill("#whole", "19.90"),
    ] {
        assert_forbidden(&page, step).await;
    }
    for option in ["Large", "42"] {
        let result = page.perform(&select("#size", option), after_millis(1000)).await;
        assert!(matches!(result, Err(PageError::NotFound(_) | PageError::TimedOut(_))), "{option}");
    }
    perform(&page, select("#sold-out", "Large")).await;
    let result = page.perform(&Step::Click(css("button")), patiently()).await;
    assert!(result.unwrap_err().to_string().contains(r#"put "Small" in place"#));
    perform(&page, select("[name=colour]", "Red")).await;
    let result = page.perform(&Step::Click(css("button")), patiently()).await;
    assert!(result.unwrap_err().to_string().contains(r#"put "Choose" in place"#));
    perform(&page, select("#actions", "Copy")).await;
    assert!(page.ensure_choices_hold(Moment::BeforeReading, patiently()).await.is_err());

    for step in [
        fill("#number", "19.90"),
        fill("#plain", "20.00"),
        fill("#grouped", "1.250,50"),
        fill("#card", "11112222"),
        select("#size", "Medium"),
        select("#actions", "Copy"),
        Step::Click(css("button")),
    ] {
        perform(&page, step).await;
    }
    assert!(text(&page).await.contains("19.90 1111 2222 m"), "{}", text(&page).await);
    browser.shutdown().await;
}
