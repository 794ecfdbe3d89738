const js = require('@eslint/js');
const globals = require('globals');

const PAGE_SCRIPTS = 'src/browser/scripts/*.js';

module.exports = [
  { ignores: ['target/'] },
  js.configs.recommended,
  // These share one scope in the page. Each declares what it takes from and gives to the others.
  { files: [PAGE_SCRIPTS], languageOptions: { sourceType: 'script', globals: globals.browser } },
  { ignores: [PAGE_SCRIPTS], languageOptions: { sourceType: 'commonjs', globals: globals.node } },
];
