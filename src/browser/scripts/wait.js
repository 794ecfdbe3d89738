// Waits that are woken by changes to the document.
/* global hasPrice, rootsIn */
/* exported untilPrice, untilQuiet, isScheduled */

const QUIET_MS = 50;
const RECHECK_MS = 30;
const CHANGES = { subtree: true, childList: true, characterData: true };

/** Resolves once nothing has been added or reworded for a moment. @param {number} limitMs */
function untilQuiet(limitMs) {
  const refresh = document.querySelector('meta[http-equiv="refresh" i]')?.getAttribute('content');
  const refreshMs = /url/i.test(refresh ?? '') ? parseFloat(refresh ?? '') * 1000 : NaN;
  // A page that is about to be replaced is not the one to read.
  const quietMs = refreshMs < limitMs ? refreshMs + 10 * QUIET_MS : QUIET_MS;
  return new Promise((resolve) => {
    const finish = () => {
      observer.disconnect();
      resolve(undefined);
    };
    let timer = setTimeout(finish, quietMs);
    const observer = new MutationObserver(() => {
      clearTimeout(timer);
      timer = setTimeout(finish, quietMs);
    });
    observer.observe(document, CHANGES);
    setTimeout(finish, limitMs);
  });
}

/** Whether the page has a worker, or a timer that is due in time. @param {number} limitMs */
function isScheduled(limitMs) {
  const question = { detail: limitMs, cancelable: true };
  return !dispatchEvent(new CustomEvent('counterfoil:is-scheduled', question));
}

/** @param {number} limitMs */
function untilPrice(limitMs) {
  if (hasPrice()) return undefined;
  return new Promise((resolve) => {
    const listening = new AbortController();
    const finish = () => {
      observer.disconnect();
      listening.abort();
      resolve(undefined);
    };
    const observeRoots = () => {
      for (const root of rootsIn(document)) observer.observe(root, { ...CHANGES, attributes: true });
    };
    let due = false;
    const changed = () => {
      if (due) return;
      due = true;
      setTimeout(() => {
        due = false;
        if (listening.signal.aborted || hasPrice()) finish();
        else observeRoots();
      }, RECHECK_MS);
    };
    const observer = new MutationObserver(changed);
    observeRoots();
    // A price that fades in becomes visible with no change to the document.
    for (const type of ['transitionend', 'animationend']) {
      addEventListener(type, changed, { capture: true, signal: listening.signal });
    }
    setTimeout(finish, limitMs);
  });
}
