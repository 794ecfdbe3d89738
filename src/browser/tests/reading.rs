//! Markup, text, elements and screenshots.

use super::site::Site;
use super::{VIEWPORT, after_millis, css, named, only, patiently, start, text, visit};
use crate::browser::{Focus, Step, Target, Viewport};

const PRODUCT: &str = r#"<style>body { margin: 0 } .gone { display: none } .was { text-decoration: line-through }</style>
<header style="position:sticky;top:0;height:400px;background:#ccc">Free delivery over $50 <button>Add to cart</button></header>
<main><div style="height:1500px"></div><h1>Kettle</h1>
<p class=was>$30.00</p><p id=price data-cf-hidden style="font-size:24px">$20.00</p>
<p class=gone>$1.00</p><p style="opacity:0">$2.00</p><p style="position:absolute;left:-9999px">$3.00</p>
<p style="height:0;overflow:hidden">$4.00</p><p style="visibility:hidden">$5.00</p>
<x-stock><template shadowrootmode=open><b>In <slot></slot></b></template>stock</x-stock>
<div aria-disabled=true><button>ADD  TO CART – $20.00</button></div>
<fieldset disabled><button>Ajoute&#x301; au panier</button></fieldset>
<button class=gone>Add to cart</button><button>Add to cartography</button>
<label><input type=checkbox checked> Gift</label><input aria-label=Quantity value=2>
<div style="height:1500px"></div>
<ul><li><h3><a href=/other>Toaster</a></h3><b style="font-size:30px">$99.00</b><button>Add to cart</button></ul>
</main><p id=seen></p>
<script type="application/ld+json">{"name": "a < b"}</script>
<script>
  Element.prototype.getAttributeNames = () => [];
  onscroll = () => { const { top } = price.getBoundingClientRect(); seen.innerText = top >= 400 && top < 700 ? 'in view' : '' };
</script>"#;

fn jpeg_size(jpeg: &[u8]) -> (u16, u16) {
    let frame = jpeg.windows(9).find(|bytes| bytes.starts_with(&[0xff, 0xc0])).unwrap();
    (u16::from_be_bytes([frame[7], frame[8]]), u16::from_be_bytes([frame[5], frame[6]]))
}

#[tokio::test]
async fn a_page_is_read_as_it_is_rendered() {
    let site = Site::start().await;
    let browser = start(only(&site)).await;
    let page = visit(&browser, &site.page("/", PRODUCT)).await;

    let html = page.html(patiently()).await.unwrap();
    let tag_of = |content: &str| html.split_once(content).unwrap().0.rsplit('<').next().unwrap();
    assert!(html.starts_with("<!DOCTYPE html><html data-cf-rendered"));
    assert!(tag_of("$30.00").contains("data-cf-struck"));
    assert!(tag_of("$20.00").ends_with(r#",24" id="price" style="font-size:24px">"#), "{html}");
    let shown = text(&page).await;
    for hidden in ["$1.00", "$2.00", "$3.00", "$4.00", "$5.00"] {
        assert!(tag_of(hidden).contains("data-cf-hidden") && !shown.contains(hidden), "{hidden}");
    }
    assert!(html.contains("<b>In <slot>stock</slot></b>") && shown.contains("In stock"));
    assert!(html.contains(r#"<script type="application/ld+json">{"name": "a < b"}</script>"#));

    let find = async |target: Target| page.find(&target, patiently()).await.unwrap();
    let buttons = find(named("button", "add to cart")).await;
    let states: Vec<_> = buttons.iter().map(|it| (it.enabled, it.aside)).collect();
    assert_eq!(states, [(false, false), (true, true), (true, true)], "{buttons:?}");
    assert!(!find(named("button", "ajouté au panier")).await[0].enabled);
    assert_eq!(find(named("checkbox", "gift")).await[0].checked, Some(true));
    let field = &find(css("[aria-label=Quantity]")).await[0];
    assert_eq!((&*field.role, &*field.name), ("textbox", "Quantity"));
    assert_eq!(field.value.as_deref(), Some("2"));
    let heading = find(Target::Role { role: None, names: vec!["Kettle".into()] }).await;
    assert_eq!(heading.iter().map(|it| &*it.role).collect::<Vec<_>>(), ["heading"]);
    assert_eq!(find(css(".gone")).await, []);
    assert!(page.find(&css("p["), patiently()).await.is_err());

    let picture = page.screenshot(&Focus::Price, None, patiently()).await.unwrap();
    assert_eq!(jpeg_size(&picture), (1280, 720));
    assert!(text(&page).await.contains("in view"));

    let late = "<header>Free over $50</header><p id=p>Basket: 0,00 €</p>
        <script>setTimeout(() => { p.innerHTML = '<b>12,50</b> <i>€</i>' }, 800)</script>";
    page.open(&site.page("/late", late), patiently()).await.unwrap();
    page.wait_for_price(patiently()).await.unwrap();
    assert!(text(&page).await.contains("12,50 €"));
    page.open(&site.page("/none", "Sold out"), patiently()).await.unwrap();
    page.wait_for_price(after_millis(200)).await.unwrap();
    assert_eq!(text(&page).await, "Sold out");
    drop(page);

    let tall = browser.page(Viewport { width: 400, height: 1500 }).await.unwrap();
    tall.open(&site.url("/none"), patiently()).await.unwrap();
    assert_eq!(
        jpeg_size(&tall.screenshot(&Focus::Viewport, None, patiently()).await.unwrap()),
        (400, 1500)
    );
    browser.shutdown().await;
}

#[tokio::test]
async fn a_role_is_found_however_an_element_came_by_it() {
    let site = Site::start().await;
    let browser = start(only(&site)).await;
    let page = browser.page(VIEWPORT).await.unwrap();
    let closed = "<template shadowrootmode=closed><button>Other</button></template>";
    for other in [
        "<input type=submit value=Other>",
        "<span role='BUTTON link'>Other</span>",
        "<span role=button style='display:contents'>Other</span>",
        "<x-inner>Other</x-inner>",
        "<x-outer><button>Other</button></x-outer>",
        "<div><template shadowrootmode=open><button>Other</button></template></div>",
        &format!("<div>{closed}</div>"),
        &format!("<x-outer>{closed}</x-outer>"),
    ] {
        // Only a long document is searched in parts.
        let body = format!(
            "<button>Plain</button>{other}{}<script>customElements.define('x-inner',
             class extends HTMLElement {{ role_ = this.attachInternals().role = 'button' }})</script>",
            "<p>Text</p>".repeat(500)
        );
        page.open(&site.page("/", &body), patiently()).await.unwrap();
        let buttons = Target::Role { role: Some("button".into()), names: Vec::new() };
        let found = page.find(&buttons, patiently()).await.unwrap();
        let names: Vec<_> = found.iter().map(|it| &*it.name).collect();
        assert_eq!(names, ["Plain", "Other"], "{other}");
    }
    browser.shutdown().await;
}

#[tokio::test]
async fn the_whole_viewport_is_live_though_the_window_is_small() {
    let site = Site::start().await;
    let browser = start(only(&site)).await;
    let body = "<body style='margin:0'><p id=sizes style='position:fixed'></p>
        <div style='height:9000px'></div><p id=end style='text-align:right'>The end</p>
        <div id=corner style='position:fixed;right:0;bottom:0;width:50px;height:50px'
             onclick='style.background = style.background ? `` : `red`'></div>
        <script>sizes.append([innerWidth, outerWidth, screen.width, screen.availHeight])</script>";
    let page = visit(&browser, &site.page("/", body)).await;
    assert!(text(&page).await.starts_with("1280,1280,1280,720"), "{}", text(&page).await);

    let picture = async |focus| page.screenshot(&focus, None, patiently()).await.unwrap();
    let click = async || page.perform(&Step::Click(css("#corner")), patiently()).await.unwrap();
    let plain = picture(Focus::Viewport).await;
    click().await;
    assert!(picture(Focus::Viewport).await != plain);
    click().await;
    assert!(picture(Focus::Viewport).await == plain);

    let just_scrolled = picture(Focus::Element(css("#end"))).await;
    assert!(just_scrolled != plain && just_scrolled == picture(Focus::Viewport).await);
    browser.shutdown().await;
}

#[tokio::test]
async fn a_document_that_a_script_put_in_place_is_read() {
    let site = Site::start().await;
    let browser = start(only(&site)).await;
    let body = r#"<a id=url href="javascript:'<p id=new>Replaced'">One</a>
        <a id=write onclick="document.write('<p id=new>Replaced'); document.close()">Two</a>"#;
    for link in ["#url", "#write"] {
        let page = visit(&browser, &site.page("/", body)).await;
        page.perform(&Step::Click(css(link)), patiently()).await.unwrap();
        page.perform(&Step::Wait(css("#new")), patiently()).await.unwrap();
        assert_eq!(text(&page).await, "Replaced", "{link}");
    }
    browser.shutdown().await;
}

#[tokio::test]
async fn a_transparent_amount_is_not_visible_unless_a_gradient_draws_it() {
    let site = Site::start().await;
    let body = "<p style='color: transparent; background: #ddd'>€99.99</p>
        <p style='color: transparent; background: linear-gradient(red, blue) text'><b>€59.00</b></p>";
    let browser = start(only(&site)).await;
    assert_eq!(text(&visit(&browser, &site.page("/", body)).await).await, "€59.00");
    browser.shutdown().await;
}
