// usage: node shop.js [DELAY_MS] [PORT]
// A mock shop on 127.0.0.1; prints its port. /p/N is a product page of about 60 KB,
// /js/N the same page with the product (JSON-LD included) rendered after load, and /ping/N a word.
// /bye/N is that word, after which the connection is closed.
// As a proxy, it answers for any host.
const http = require('node:http');

const WORDS = ('sturdy light finish handle daily kitchen arrived quickly colour matches ' +
  'photo fits shelf easy clean solid value gift would order again').split(' ');
/** @type {(count: number, make: (i: number) => string, gap?: string) => string} */
const repeat = (count, make, gap = '') => Array.from({ length: count }, (_, i) => make(i)).join(gap);
/** @type {(seed: number, count: number) => string} */
const words = (seed, count) => repeat(count, (i) => WORDS[(seed * 5 + i * i + i) % WORDS.length], ' ');
/** @param {number} n */
const link = (n) => `<a class="link" href="/p/${n + 1}">${words(n, 2)}</a>`;

const TOP = Buffer.from(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>Mock shop</title><link rel="icon" href="data:,">
<style>body{font:15px/1.5 sans-serif;margin:0 auto;max-width:1100px}.price{font-size:24px}
ul{display:flex;flex-wrap:wrap;gap:4px 16px;list-style:none;padding:0}
.card{width:230px;padding:12px;border:1px solid #ccc}.review{border-top:1px solid #ddd}</style></head>
<body><header><nav><ul>${repeat(30, (i) => `<li>${link(i)}</li>`)}</ul></nav></header><main>
<section id="product">`);

const BOTTOM = Buffer.from(`</section>
<section><h2>Related</h2><ul>${repeat(48, (i) => `
<li class="card" data-position="${i}"><h3>${link(i + 30)}</h3><p class="summary">${words(i, 16)}.</p></li>`)}
</ul></section>
<section><h2>Reviews</h2>${repeat(88, (i) => `
<article class="review" id="review-${i}"><h3>${words(i, 3)}</h3><span class="stars">${1 + i % 5} of 5</span>
<p>${words(i, 42)}.</p><a href="#review-${i}">Link to review</a></article>`)}
</section></main><footer><ul>${repeat(60, (i) => `<li>${link(i + 78)}</li>`)}</ul></footer></body></html>
`);

/** @param {number} n */
function product(n) {
  const name = `Product ${n}`;
  const price = ((1000 + (n * 37) % 9000) / 100).toFixed(2);
  const data = {
    '@context': 'https://schema.org', '@type': 'Product', name, sku: String(n),
    offers: { '@type': 'Offer', price, priceCurrency: 'USD', availability: 'https://schema.org/InStock' },
  };
  return `<h1>${name}</h1><p class="price">$${price}</p><button type="button">Add to cart</button>` +
    `<script type="application/ld+json">${JSON.stringify(data)}</script>`;
}

/** @param {string} html */
function afterLoad(html) {
  const literal = JSON.stringify(html).replaceAll('<', '\\u003c');
  return `<script>onload = () => { document.getElementById('product').innerHTML = ${literal}; };</script>`;
}

/**
 * @param {http.ServerResponse} response
 * @param {number} status
 * @param {string} type
 * @param {(string | Buffer)[]} parts
 */
function send(response, status, type, ...parts) {
  const length = parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
  response.writeHead(status, { 'content-type': `${type}; charset=utf-8`, 'content-length': length });
  for (const part of parts) response.write(part);
  response.end();
}

/** @param {string} target @param {http.ServerResponse} response */
function answer(target, response) {
  const path = target.replace(/^http:\/\/[^/]*/, '');
  if (path.startsWith('/bye/')) response.setHeader('connection', 'close');
  if (/^\/(ping|bye)\//.test(path)) return send(response, 200, 'text/plain', 'here\n');
  if (path === '/robots.txt') return send(response, 200, 'text/plain', 'User-agent: *\nAllow: /\n');
  const [, kind, n] = /^\/(p|js)\/(\d{1,9})$/.exec(path) ?? [];
  if (!kind) return send(response, 404, 'text/plain', 'Not found\n');
  const html = product(Number(n));
  send(response, 200, 'text/html', TOP, kind === 'js' ? afterLoad(html) : html, BOTTOM);
}

const delay = Number(process.argv[2] ?? 0);
const server = http.createServer((request, response) => {
  if (delay) setTimeout(answer, delay, request.url ?? '', response);
  else answer(request.url ?? '', response);
});
server.listen({ port: Number(process.argv[3] ?? 0), host: '127.0.0.1', backlog: 2048 }, () => {
  console.log(String(/** @type {import('node:net').AddressInfo} */ (server.address()).port));
});
