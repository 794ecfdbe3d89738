const js = require('@eslint/js');
const globals = require('globals');

const PAGE_SCRIPTS = 'src/browser/scripts/*.js';
const WEB_MODULES = 'src/web/assets/*.js';

module.exports = [
  { ignores: ['target/'] },
  js.configs.recommended,
  // These share one scope in the page. Each declares what it takes from and gives to the others.
  { files: [PAGE_SCRIPTS], languageOptions: { sourceType: 'script', globals: globals.browser } },
  { files: [WEB_MODULES], languageOptions: { sourceType: 'module', globals: globals.browser } },
  {
    ignores: [PAGE_SCRIPTS, WEB_MODULES],
    languageOptions: { sourceType: 'commonjs', globals: globals.node },
  },
];
