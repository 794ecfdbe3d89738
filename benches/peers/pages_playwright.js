// usage: node pages_playwright.js BASE N WORKERS DIR    (NODE_PATH holds playwright-core; BROWSER)
// Opens BASE/js/1../js/N in WORKERS reused tabs; saves DIR/results.jsonl and DIR/N.jpg
// (1280x720, quality 80). Has no resume. Prints pages/s, browser start-up excluded.
const fs = require('node:fs');
const path = require('node:path');
const { execSync } = require('node:child_process');
const { chromium } = require('playwright-core');

/** @param {string} base @param {number} count @param {number} workers @param {string} folder */
async function main(base, count, workers, folder) {
  fs.mkdirSync(folder, { recursive: true });
  const results = fs.openSync(path.join(folder, 'results.jsonl'), 'w');
  const browser = await chromium.launch({
    executablePath: execSync(`command -v ${process.env.BROWSER}`).toString().trim(),
    args: [
      '--disable-background-networking', '--disable-component-update', '--disable-sync',
      '--disable-quic', '--no-first-run', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
    ],
  });
  const context = await browser.newContext({ viewport: { width: 1280, height: 720 } });
  const tabs = await Promise.all(Array.from({ length: workers }, () => context.newPage()));

  let next = 1;
  const started = performance.now();
  await Promise.all(tabs.map(async (page) => {
    for (let n; (n = next++) <= count;) {
      await page.goto(`${base}/js/${n}`);
      const price = await page.locator('.price').textContent(); // waits for the element
      const name = await page.locator('h1').textContent();
      const buyable = await page.getByRole('button', { name: 'Add to cart' }).isEnabled();
      await page.screenshot({ path: path.join(folder, `${n}.jpg`), type: 'jpeg', quality: 80 });
      fs.writeSync(results, `${JSON.stringify({ url: page.url(), name, price, buyable })}\n`);
    }
  }));
  const seconds = (performance.now() - started) / 1000;
  await browser.close();
  console.log(`${(count / seconds).toFixed(2)} pages/s`);
}

const [base, count, workers, folder] = process.argv.slice(2);
main(base, Number(count), Number(workers), folder);
