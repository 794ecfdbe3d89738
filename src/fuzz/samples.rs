//! Valid inputs of each kind.

use crate::runner::{Options, Runner};
use crate::store::Store;
use crate::task::Task;

/// Its items end verified, retried, handed over and with a write in doubt.
pub const JOURNAL_TASK: &str = r#"
    goal = "Leave journals of several kinds."
    inputs.key = "n"
    inputs.items = [{ n = "0" }, { n = "1" }, { n = "2" }, { n = "x" }]
    constraints = {}
    escalation = { attempts = 2, backoff = "1ms" }
    done_when.output.amount = "read.amount"

    [[stage]]
    name = "read"
    set.amount = "decimal(item.n)"
    checks.small = "read.amount < 2"

    [[stage]]
    name = "put"
    effect = "check-first"
    command.run = ["test", "{{ item.n }}", "=", "0"]
    read_back.command.run = ["echo", "{{ item.n }}"]
    applied = "after.json == 0"
    settle = "1ms"
"#;

fn texts<const N: usize>(texts: [&str; N]) -> Vec<Vec<u8>> {
    texts.map(Vec::from).into()
}

pub fn tasks() -> Vec<Vec<u8>> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tasks")).unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    paths.sort();
    paths.iter().flat_map(std::fs::read).chain([JOURNAL_TASK.into()]).collect()
}

pub fn templates() -> Vec<Vec<u8>> {
    texts([
        "{{ vars.api }}/items/{{ item.cell }}?at={{ timestamp('2030-01-31T00:00:00Z') + duration('1h') }}",
        "{{ round(money(item.price).amount * decimal('1.19') / 3, 2) }}",
        "{{ [1, 2, 3].map(n, n * 2).filter(n, n % 4 == 0)[0] }} of {{ size(item.cell) }}",
        "{{ has(item.x) ? {'a': null} : item.cell.matches('^[a-z]+$') || 'é' in ['x'] }}",
        "{{ landing(vars.api, resolve(vars.api, '../x')) }} {{ item.price.substring(1, 3) }}",
    ])
}

pub fn money() -> Vec<Vec<u8>> {
    texts([
        "1.299,00 €",
        "US$ 1,299.99",
        "CHF 1'299.–",
        "₹1,23,456.50",
        "(12.50) kr",
        "-£3",
        "١٢٣٫٥٠ د.إ",
        "price: 12 345 zł",
        "$10 – $20, 15% off, 3k",
    ])
}

pub fn pages() -> Vec<Vec<u8>> {
    texts([
        r#"<html lang="de"><title>Kettle</title><link rel="canonical" href="/p/kettle"><main><h1>Kettle</h1>
        <p class="price"><del>29,99 €</del> 19<sup>99</sup>&nbsp;&euro;</p><button>In den Warenkorb</button>
        <script type="application/ld+json">{"@graph":[{"@type":"Product","name":"Kettle","sku":"2","offers":
        [{"@type":"Offer","price":"19.99","priceCurrency":"EUR","availability":"InStock"}]}]}</script></main>"#,
        r#"<style>.old{text-decoration:line-through}.gone{display:none}</style><nav><a href="/">$5</a></nav>
        <div itemscope itemtype="https://schema.org/Product"><h1 itemprop="name">Kettle</h1><i class="old">$30</i>
        <div itemprop="offers" itemscope><meta itemprop="priceCurrency" content="USD"><span itemprop="price"
        content="24.50">$24.50</span></div><select><option value="2" selected>Red</select><button>Add to cart</button>"#,
        r#"<meta property="og:type" content="product"><meta property="product:price:amount" content="8.00">
        <meta property="product:price:currency" content="GBP"><h1>Kettle</h1><table><tr><td>Price<td>£8.00
        <tr><td>Delivery<td>£2</table><!-- x --><p>Sold out<aside><h2>Related</h2><a href="/p/2">£3.00</a>"#,
    ])
}

pub fn tables() -> Vec<Vec<u8>> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["url", "sku"]).unwrap();
    sheet.write(1, 0, "https://shop.example/1").unwrap().write(1, 1, 12.5).unwrap();
    let utf16 = "\u{FEFF}URL\tsize\r\nhttps://shop.example/ü\t3\r\n".encode_utf16();
    let mut samples = texts([
        "sep=;\nurl;name\r\nhttps://shop.example/1;\"a \"\"b\"\"\nc\"\nhttps://shop.example/2;=\"007\"\nTotal;2\n",
        "# mine\nhttps://shop.example/1 # red\nhttps://shop.example/2?a=1,2\n",
        "| link | n |\n|---|---|\n| https://shop.example/1 | 1 |\n",
        r#"{"items": [{"url": "https://shop.example/1", "tags": [1.50, {"a": null}]}]}"#,
        "{\"url\": \"https://shop.example/1\"}\n{\"url\": \"https://shop.example/\\u00e9\"}\n",
    ]);
    samples
        .extend([utf16.flat_map(u16::to_le_bytes).collect(), workbook.save_to_buffer().unwrap()]);
    samples
}

pub fn journals() -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let runner = Runner::new(store.clone(), Options::default());
    let task = Task::parse(JOURNAL_TASK, &[]).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(runner.run(task)).unwrap();
    let snapshot = store.snapshot().unwrap();
    let journal = |item| {
        let mut records = snapshot.journal(1, item).unwrap();
        records.iter_mut().for_each(|record| record.at = Default::default());
        // With a checksum, every damaged sample would be refused unread.
        rmp_serde::to_vec_named(&records).unwrap()
    };
    (0..4).map(journal).collect()
}

pub fn statements() -> Vec<Vec<u8>> {
    texts([crate::gate::EXAMPLE_STATEMENT, "\u{FEFF}{\"Intent\": 1, \"sources\": [\"a\", {}]}"])
}

pub fn commands() -> Vec<Vec<u8>> {
    texts([
        "cd sub && ls -la | grep \"$(pwd)\" > out.txt; echo `date` ${A:-b} # note",
        "sudo -u me env A=1 sh -c 'find . -exec rm {} \\;' | xargs -I{} curl -XPOST {}",
        "cat <<END\n$(git -c alias.up=log up)\nEND\nfor n in 1 2; do case $n in 1) f() { :; };; esac; done",
        "if true; then eval $'ls\\n'; fi; counterfoil exec -- bash <<< 'npm test' &",
    ])
}
