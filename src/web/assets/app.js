// Joins keys, clicks and forms to what they do. The markup says which is which.

import * as review from './case.js';
import { busyWith, isBusy, part, say, search, showLocalTimes, stayLive, visit } from './page.js';
import { keepToken, post } from './session.js';
import { offerUndo, undo } from './undo.js';

/** Some remote desktops send a held key as separate presses, which come closer than this. */
const HELD_MS = 150;
let lastPress = { key: '', at: 0 };

const help = /** @type {HTMLDialogElement} */ (document.querySelector('dialog'));

/**
 * Makes the change that an element names, and shows the page as it then is.
 * @param {HTMLElement} element
 * @param {object} [values]
 */
function change({ dataset }, values) {
  const focusId = document.activeElement?.id;
  return busyWith(async () => {
    await post(dataset.post ?? '', { ...JSON.parse(dataset.body ?? '{}'), ...values });
    say(dataset.said ?? '');
    await visit(location.href, focusId);
  });
}

/** @param {HTMLFormElement} form */
function submit(form) {
  const given = [...new FormData(form)].filter(([, value]) => value !== '');
  if (form.id === 'case') {
    review.saveCorrection();
  } else if (form.dataset.post) {
    change(form, Object.fromEntries(given.map(([name, value]) => [name, Number(value)])));
  } else {
    const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
    busyWith(() => search(`${form.action}?${query}`, document.activeElement?.id));
  }
}

/** @param {KeyboardEvent} event */
function pressed(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || help.open) return;
  const target = /** @type {HTMLElement} */ (event.target);
  const key = event.key.toLowerCase();
  // A key that is held down must not decide item after item.
  const isHeld = event.repeat || (key === lastPress.key && event.timeStamp - lastPress.at < HELD_MS);
  lastPress = { key, at: event.timeStamp };
  if (isHeld && key === 'enter') return event.preventDefault();
  if (key === 'escape' && part('case')) return review.dropCorrection();
  if (target.matches('input:not([type=checkbox]), textarea, select')) return;
  if ((isHeld && !'jk'.includes(key)) || isBusy() || !part('shortcuts').checked) return;
  if (key === 'enter' && !target.matches('a, button, summary') && part('case')) {
    event.preventDefault();
    return review.saveCorrection();
  }
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!(control instanceof HTMLElement) || (control.hidden && control.id !== 'undo')) return;
  event.preventDefault();
  if (control.matches('[type=search]')) control.focus();
  else control.click();
}

/** @param {MouseEvent} event */
function clicked(event) {
  const control = /** @type {Element} */ (event.target).closest('a, button');
  if (!(control instanceof HTMLElement)) return;
  const { dataset } = control;
  // The second click of a double click may land on the next item's button.
  if (event.detail > 1 && control.matches('button')) event.preventDefault();
  else if (dataset.choice) review.decide(JSON.parse(dataset.choice), dataset.said ?? '');
  else if (dataset.values) review.pick(control);
  else if (dataset.post) change(control);
  else if (control.id === 'correct') review.beginCorrection();
  else if (control.id === 'whole-page') review.toggleWholePage();
  else if (control.id === 'undo') undo();
  else if ('help' in dataset) help.showModal();
  else if ('swap' in dataset && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    busyWith(() => visit(control.getAttribute('href') ?? ''));
  }
}

keepToken();
showLocalTimes(document);
part('reviewer').value = localStorage.getItem('reviewer') ?? '';
part('shortcuts').checked = localStorage.getItem('shortcuts') !== 'false';

document.addEventListener('keydown', pressed);
document.addEventListener('click', clicked);
document.addEventListener('submit', (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method === 'dialog') return;
  event.preventDefault();
  submit(form);
});
document.addEventListener('input', (event) => {
  const field = /** @type {HTMLInputElement} */ (event.target);
  if (field.dataset.output) review.showEdits();
  else if (field.id === 'reviewer') localStorage.setItem('reviewer', field.value);
  else if (field.id === 'shortcuts') localStorage.setItem('shortcuts', String(field.checked));
  else if (field.matches('select')) field.form?.requestSubmit();
});
addEventListener('popstate', () => {
  // A link within the page, such as the one that skips to its content, changes nothing.
  if (!location.hash) visit(location.href);
});
// A click on the saved page would otherwise leave the keys with it, where they do nothing.
addEventListener('blur', () => {
  setTimeout(() => {
    if (!document.activeElement?.matches('iframe')) return;
    say('The arrow keys scroll the saved page. Press Tab, or click outside it, to use the other keys.');
  });
});
document.body.ariaBusy = 'false';
offerUndo();
stayLive();
