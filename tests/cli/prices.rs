//! The bundled task `prices`, over an analyst's week.

use std::sync::{Arc, Mutex};

use rust_xlsxwriter::Workbook;
use serde_json::{Value, json};

use crate::support::{
    Project, RUN_PRICES, Reply, Server, cells, column, outcomes, page, product, product_page, text,
};

fn shop() -> Server {
    Server::start(|request| product(request.number()))
}

#[test]
fn a_verified_price_comes_with_the_page_and_the_fragment_that_it_was_read_from() {
    let shop = shop();
    let (project, url) = (Project::with_urls(&shop.products(1)), shop.url("/p/1"));
    project.run(RUN_PRICES).exits(0);
    let rows = project.rows();
    let outputs = ["url", "name", "price", "currency", "availability"];
    assert_eq!(cells(&rows, &outputs), [format!("{url} Teapot 1 11.50 EUR InStock")]);
    assert!(text(&rows[0]["evidence_note"]).contains("JSON-LD"), "{}", rows[0]);

    let json = |kind| serde_json::from_slice::<Value>(&project.evidence(&url, kind)).unwrap();
    assert_eq!(project.evidence(&url, "response"), product_page(1, "11.50").as_bytes());
    assert_eq!(cells(&[json("exchange")], &["url", "status"]), [format!("{url} 200")]);
    assert_eq!(json("fragment")["price"], "11.50");
}

#[test]
fn a_price_on_a_page_that_did_not_answer_200_is_never_verified() {
    let shop = Server::start(|request| product(1).with_status(request.number() as u16));
    let urls = [203, 206, 304, 403, 404, 410, 500].map(|status| shop.url(&format!("/p/{status}")));
    let project = Project::with_urls(&urls);
    project.run(RUN_PRICES).exits(3);
    assert_eq!(cells(&project.rows(), &["status", "price"]), ["NEEDS_HUMAN null"; 7]);
}

#[test]
fn a_redirect_to_the_home_page_or_another_product_is_not_verified() {
    let moves = [
        ("/p/1", "/"),
        ("/p/2", "/p/9"),
        ("/item?id=3", "/item?id=9"),
        ("/blue-teapot.html", "/red-kettle.html"),
        ("/kitchen/blue-teapot", "/sale/red-kettle"),
        ("/p/4", "/en/p/4"),
    ];
    let shop = Server::start(move |request| {
        let moved = moves.iter().find(|(from, _)| *from == request.path);
        moved.map_or_else(|| product(9), |(_, to)| Reply::redirect(to))
    });
    let project = Project::with_urls(&moves.map(|(from, _)| shop.url(from)));
    project.run(RUN_PRICES).exits(3);
    assert_eq!(outcomes(&project.rows()), [&["handed_over"; 5][..], &["VERIFIED"]].concat());
}

#[test]
fn a_malformed_url_goes_to_a_person_and_stops_no_other_row() {
    let shop = shop();
    let bad = ["http://", "ask Maria", "file:///etc/hostname"].map(String::from);
    let project = Project::with_urls(&[&bad[..], &shop.products(2)].concat());
    project.run(RUN_PRICES).exits(3).prints("is not a web address");
    assert_eq!(
        outcomes(&project.rows()),
        ["unclear", "unclear", "unclear", "VERIFIED", "VERIFIED"]
    );
}

#[test]
fn inputs_are_read_in_the_forms_that_people_have() {
    let shop = shop();
    let (one, two) = (shop.url("/p/1"), shop.url("/p/2"));
    let project = Project::new()
        .file("list.txt", format!("{one}\n\n{two}\n"))
        .file("rows.json", json!([{ "url": one }, { "url": two }]).to_string())
        .file("rows.jsonl", format!("{}\n{}\n", json!({ "url": one }), json!({ "url": two })))
        .file("excel.csv", format!("\u{feff}SKU;Link\r\n1;{one}\r\n2; {two} \r\n1;{one}\r\n"));
    for input in ["list.txt", "rows.json", "rows.jsonl", "excel.csv", "-"] {
        let run = project.spawn(&format!("run prices --delay 0s --input {input}"));
        let run = if input == "-" { run.feed(&project.read("list.txt")) } else { run };
        run.wait().exits(0);
        assert_eq!(column(&project.rows(), "price"), ["11.50", "12.50"], "{input}");
    }
}

#[test]
fn a_chosen_sheet_is_read_with_its_hyperlinks_and_leading_zeros() {
    let (shop, project, mut book) = (shop(), Project::new(), Workbook::new());
    for (number, name) in [(1, "Old"), (2, "New")] {
        let sheet = book.add_worksheet().set_name(name).unwrap();
        sheet.write_row(0, 0, ["SKU", "URL"]).unwrap().write(1, 0, "007").unwrap();
        sheet.write_url_with_text(1, 1, &*shop.url(&format!("/p/{number}")), "open").unwrap();
    }
    book.save(project.path("book.xlsx")).unwrap();
    project.run("run prices --input book.xlsx --sheet New").exits(0);
    assert_eq!(cells(&project.rows(), &["SKU", "price"]), ["007 12.50"]);
}

#[test]
fn rows_that_share_an_address_are_refused_only_if_they_differ_in_what_the_task_reads() {
    let shop = shop();
    let url = shop.url("/p/1");
    let project = Project::new().file("urls.csv", format!("url,sku\n{url},a\n{url},b\n"));
    project.run("init prices").exits(0);
    project.edit("prices.toml", "[done_when.output]", "[done_when.output]\nours = 'item.sku'");
    project.run("run prices.toml --input urls.csv").exits(2).logs(&url).logs("line 3");
    assert_eq!((shop.connections(), project.json("runs")), (0, json!([])));

    project.run(RUN_PRICES).exits(0);
    assert_eq!(cells(&project.rows(), &["input_sku", "price"]), ["a 11.50", "b 11.50"]);
}

#[test]
fn a_host_can_have_selectors_of_its_own() {
    let prices = "<p id=trade>€8.00</p><p id=retail>€12.00</p><button>Add to cart</button>";
    let [one, other] =
        [(); 2].map(|()| Server::start(move |_| Reply::html(page("Teapot", prices))));
    let project = Project::with_urls(&[one.url("/p/1"), other.url("/p/1")]);
    project.run("init prices").exits(0);
    let rule = |shop: &Server, id| {
        format!("[constraints.hosts.'{}']\nselectors.price = '#{id}'\n", shop.host())
    };
    project.append("prices.toml", &rule(&one, "trade"));
    project.append("prices.toml", &rule(&other, "retail"));
    project.run("run prices.toml --input urls.csv").exits(0);
    assert_eq!(column(&project.rows(), "price"), ["8.00", "12.00"]);
}

/// A shop whose prices a test sets before each run. A product may also be `gone` or `walled`.
struct Week {
    shop: Server,
    prices: Arc<Mutex<Vec<&'static str>>>,
    project: Project,
}

impl Week {
    fn new() -> Self {
        let prices = Arc::new(Mutex::new(Vec::new()));
        let shelf = prices.clone();
        let shop =
            Server::start(move |request| match shelf.lock().unwrap()[request.number() - 1] {
                "gone" => Reply::status(404),
                "walled" => Reply::status(451),
                price => Reply::html(product_page(request.number(), price)),
            });
        Self { shop, prices, project: Project::new() }
    }

    /// An empty price keeps its product off the list.
    fn run(&self, flags: &str, prices: &[&'static str]) -> Vec<String> {
        *self.prices.lock().unwrap() = prices.to_vec();
        let urls = self.shop.products(prices.len()).into_iter().zip(prices);
        let urls: String =
            urls.filter(|(_, price)| !price.is_empty()).map(|(url, _)| url + "\n").collect();
        self.project.write("urls.csv", format!("url\n{urls}"));
        self.project.run(&format!("{RUN_PRICES} {flags}"));
        outcomes(&self.project.rows())
    }
}

#[test]
fn a_price_that_moved_implausibly_far_is_handed_over() {
    let week = Week::new();
    assert_eq!(week.run("", &["30.00"; 4]), ["VERIFIED"; 4]);
    let moved = ["90.00", "90.01", "9.99", "walled"];
    assert_eq!(week.run("", &moved), ["VERIFIED", "handed_over", "handed_over", "blocked"]);
    let rows = week.project.rows();
    assert!(text(&rows[1]["detail"]).contains("was 30.00 EUR and is now 90.01 EUR"), "{}", rows[1]);
    assert_eq!(rows[1]["price"], Value::Null);

    // Each is compared with its last verified price, however many runs ago that was.
    let later = ["200.00", "200.00", "30.00", "200.00"];
    assert_eq!(week.run("", &later), ["VERIFIED", "handed_over", "VERIFIED", "handed_over"]);
    assert_eq!(week.run("--var max_change=0", &later), ["VERIFIED"; 4]);
}

#[test]
fn diff_and_history_say_what_changed_between_runs() {
    let week = Week::new();
    week.run("--run-id monday", &["10.00", "10.00", "10.00", "10.00", "10.00", "walled", ""]);
    week.run("--run-id tuesday", &["10.00", "12.00", "gone", "", "walled", "10.00", "10.00"]);
    let (project, url) = (&week.project, |number| week.shop.url(&format!("/p/{number}")));

    assert_eq!(column(project.json("diff")["gone"].as_array().unwrap(), "key"), [url(3)]);
    let diff = project.json("diff monday tuesday");
    let keys = |group: &str| column(diff[group].as_array().unwrap(), "key");
    assert_eq!(diff["unchanged"], 1);
    assert_eq!(keys("changed"), [url(2)]);
    assert_eq!(
        diff["changed"][0]["fields"],
        json!([{ "name": "price", "from": "10.00", "to": "12.00" }])
    );
    assert_eq!(keys("gone"), [url(3), url(4)]);
    assert_eq!(["unverified", "recovered", "new"].map(keys), [[url(5)], [url(6)], [url(7)]]);
    project.run("diff").exits(0).prints("10.00 -> 12.00");
    project.run("diff --run-id monday").exits(2).logs("none to compare");

    let history = project.json(&format!("history {}", url(2)));
    assert_eq!(column(history.as_array().unwrap(), "run_id"), ["monday", "tuesday"]);
    assert_eq!([0, 1].map(|day| text(&history[day]["output"]["price"])), ["10.00", "12.00"]);
    project.run("history nothing").exits(2);
}

#[test]
fn a_dry_run_shows_the_first_actions_and_sends_and_stores_nothing() {
    let shop = shop();
    let project = Project::with_urls(&shop.products(2));
    let run = project.run(&format!("{RUN_PRICES} --dry-run --webhook {}", shop.url("/hook")));
    run.exits(0).prints(&format!("GET {}", shop.url("/p/2")));
    assert_eq!((shop.connections(), project.has(".counterfoil")), (0, false));
}

#[test]
fn the_end_of_a_run_is_told_to_a_command_and_a_webhook() {
    let (shop, chat) = (shop(), Server::start(|_| Reply::status(204)));
    let project = Project::with_urls(&shop.products(2));
    let (command, hook) = ("cat > $COUNTERFOIL_RUN_ID.json; echo chatter", chat.url("/hook"));
    let flags = ["--run-id", "night", "--format", "json", "--on-end", command, "--webhook", &hook];
    let arguments: Vec<_> = RUN_PRICES.split(' ').chain(flags).collect();
    assert_eq!(project.run_args(&arguments).exits(0).json(), project.report());

    let told: Value = serde_json::from_str(&project.read("night.json")).unwrap();
    assert_eq!(told["text"], "Run night, finished: 2 of 2 verified, 0 for a person.");
    assert_eq!(chat.requests().iter().map(|request| request.json()).collect::<Vec<_>>(), [told]);
}

#[test]
fn a_failure_to_tell_of_the_end_changes_no_result() {
    let (shop, chat) = (shop(), Server::start(|_| Reply::status(500)));
    let project = Project::with_urls(&shop.products(1));
    let run = project.run(&format!("{RUN_PRICES} --on-end false --webhook {}", chat.url("/hook")));
    run.exits(0).logs("the command for the run's end failed").logs("it answered 500");
}
