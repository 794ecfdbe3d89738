// Keeps forbidden elements from being activated. Steps ask before they act, and listeners that
// run before the page's own stop whatever reaches such an element by another way.
/* global ancestry, matchName */
/* exported arm, takeStopped, isForbidden, defaultButton */

/** @typedef {{ css: string } | { role: { role: string | null, names: string[] } }} Target */

const BUTTONS = 'button, summary, input:is([type=submit], [type=button], [type=image], [type=reset])';
const CONTROLS = `${BUTTONS}, a[href], input, select, textarea, [role=button], [role=link]`;
const ACTIVATIONS = ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click', 'dblclick', 'submit'];

const forbidden = {
  /** What the accessibility tree matched. @type {Set<Node>} */
  nodes: new Set(),
  /** @type {((element: Element) => boolean)[]} */
  tests: [],
  /** Elements whose closed shadow root holds one of `nodes`. @type {Set<Element>} */
  hosts: new Set(),
  forms: false,
  /** @type {string | null} */
  stopped: null,
};

/** @param {Target[]} targets @param {boolean} noForms @param {...Node} nodes */
function arm(targets, noForms, ...nodes) {
  forbidden.nodes = new Set(nodes);
  forbidden.hosts = new Set(nodes.flatMap(closedHostsOf));
  forbidden.tests = targets.map(testFor);
  forbidden.forms = noForms;
  forbidden.stopped = null;
  // `document.open()` removes listeners.
  listen();
}

/** @param {Node} node @returns {Element[]} */
function closedHostsOf(node) {
  const root = node.getRootNode();
  if (!(root instanceof ShadowRoot)) return [];
  return [...(root.mode === 'closed' ? [root.host] : []), ...closedHostsOf(root.host)];
}

function takeStopped() {
  const { stopped } = forbidden;
  forbidden.stopped = null;
  return stopped;
}

/**
 * The accessibility tree leaves out what is hidden or has only just been added, so roles and
 * names are also worked out roughly from the markup.
 * @param {Target} target @returns {(element: Element) => boolean}
 */
function testFor(target) {
  if ('css' in target) {
    // A selector that is not valid has to fail now, and not inside a listener.
    document.documentElement.matches(target.css);
    return (element) => element.matches(target.css);
  }
  const role = target.role.role?.toLowerCase();
  const match = matchName(target.role.names);
  return (element) => {
    if (!element.matches(CONTROLS) || (role && role !== roughRole(element))) return false;
    const labels = ['aria-label', 'title', 'alt', 'value'].map((name) => element.getAttribute(name));
    return [element.textContent, ...labels].some((label) => match(label ?? '') !== null);
  };
}

/** @param {Element} element */
function roughRole(element) {
  if (element.hasAttribute('role')) return element.getAttribute('role');
  if (element.matches(BUTTONS)) return 'button';
  return element.matches('a') ? 'link' : null;
}

/** Whether activating an element would activate a forbidden one. @param {Element} element */
function isForbidden(element) {
  // From outside, there is no telling which part of a closed root an event is for.
  if (forbidden.hosts.has(element)) return true;
  const chain = ancestry(element);
  const labelled = chain.flatMap((it) => (it instanceof HTMLLabelElement && it.control) || []);
  if ([...chain, ...labelled.flatMap((it) => ancestry(it))].some((it) =>
    forbidden.nodes.has(it) || forbidden.tests.some((test) => test(it)))) return true;
  // Forbidden words make a button of whatever holds them, but not of a control beside them.
  const upToControl = chain.slice(0, chain.findIndex((it) => it.matches(CONTROLS)) + 1 || undefined);
  return upToControl.some((it) => [...it.childNodes].some((child) =>
    child instanceof Text && forbidden.nodes.has(child)));
}

/** The button that Enter in a field of the form presses. @param {HTMLFormElement} form */
function defaultButton(form) {
  const root = /** @type {Document | ShadowRoot} */ (form.getRootNode());
  return [...root.querySelectorAll('button, input')].find((it) =>
    (it instanceof HTMLButtonElement || it instanceof HTMLInputElement)
    && it.form === form && ['submit', 'image'].includes(it.type));
}

/** @param {Event} event */
function intercept(event) {
  const submitted = event instanceof SubmitEvent;
  if (forbidden.tests.length === 0 && !(submitted && forbidden.forms)) return;
  const [target] = event.composedPath();
  const actor = submitted && target instanceof HTMLFormElement
    ? event.submitter ?? defaultButton(target) ?? target
    : target;
  if (actor instanceof Element && isForbidden(actor)) {
    forbidden.stopped ??= 'the step would have activated a forbidden element';
  } else if (submitted && forbidden.forms) {
    forbidden.stopped ??= 'a read stage submits no form';
  } else {
    return;
  }
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** Fields are filled without key events, so any edit that a key makes is unwanted. @param {Event} event */
function refuseTyping(event) {
  if (event instanceof InputEvent && event.isTrusted && event.inputType === 'insertText') {
    event.preventDefault();
  }
}

function listen() {
  for (const type of ACTIVATIONS) addEventListener(type, intercept, true);
  addEventListener('beforeinput', refuseTyping, true);
}

listen();
