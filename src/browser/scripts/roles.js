// Narrows the search for a role to the elements that could have it.
/* global rootsIn */
/* exported holdersOf */

/** The elements that have each role by nature, or in a part that the browser adds to them. */
const NATIVE_HOLDERS = new Map([
  ['button', 'button, input, select, summary, audio, video'],
  ['checkbox', 'input'],
  ['radio', 'input'],
  ['combobox', 'input, select'],
]);
/** A query costs about as much as passing this many elements in one. */
const ELEMENTS_PER_QUERY = 40;

/**
 * @param {string | null} wanted
 * @returns {Element[]} none if it is as well to search the whole document
 */
function holdersOf(wanted) {
  const role = wanted?.toLowerCase() ?? '';
  const native = NATIVE_HOLDERS.get(role);
  if (!native) return [];
  const selector = `${native}, [role~=${role} i]`;
  const elements = rootsIn(document).flatMap((root) => [...root.querySelectorAll('*')]);
  // A custom element can take any role without showing it in an attribute.
  const holders = elements.filter((it) => (it.localName.includes('-') || it.matches(selector))
    && (it.checkVisibility() || getComputedStyle(it).display === 'contents'));
  const cost = holders.reduce((sum, it) => sum + ELEMENTS_PER_QUERY + it.querySelectorAll('*').length, 0);
  const nested = holders.some((it) => it.shadowRoot);
  return cost < elements.length && !nested ? holders : [];
}
