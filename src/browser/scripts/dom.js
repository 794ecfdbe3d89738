// The tree as it is rendered, shadow roots included, and what can be seen of it.
/* exported rootElement, childrenOf, ancestry, elementOf, rootsIn, queryDeep, ownText, isShown,
   pageBox, conceals, isOutOfSight, elementAt, focusedElement, reveal */

function rootElement() {
  return document.documentElement;
}

/** @param {Element} element @returns {Node[]} */
function childrenOf(element) {
  const children = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  if (children.length > 0) return children;
  // This is several times as fast as iterating over `childNodes`.
  for (let child = (element.shadowRoot ?? element).firstChild; child; child = child.nextSibling) {
    children.push(child);
  }
  return children;
}

/** @param {Element | Text} node @returns {Element | null} */
function parentOf(node) {
  const parent = node.assignedSlot ?? node.parentNode;
  if (parent instanceof ShadowRoot) return parent.host;
  return parent instanceof Element ? parent : null;
}

/** The element and its ancestors, innermost first. @param {Element | null} element */
function ancestry(element, most = Infinity) {
  const chain = [];
  for (let each = element; each && chain.length < most; each = parentOf(each)) chain.push(each);
  return chain;
}

/** @param {Node} node @returns {Element | null} */
function elementOf(node) {
  if (node instanceof Element) return node;
  return node instanceof Text ? parentOf(node) : null;
}

/**
 * A root and every open shadow root in it.
 * @param {Document | ShadowRoot} root @returns {(Document | ShadowRoot)[]}
 */
function rootsIn(root) {
  const roots = [root];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    const { shadowRoot } = /** @type {Element} */ (node);
    if (shadowRoot) roots.push(...rootsIn(shadowRoot));
  }
  return roots;
}

/** @param {string} selector */
function queryDeep(selector, roots = rootsIn(document)) {
  return roots.flatMap((root) => [...root.querySelectorAll(selector)]);
}

/** @param {Element} element */
function ownText(element) {
  let text = '';
  for (const child of childrenOf(element)) if (child instanceof Text) text += child.data;
  return text;
}

/** @param {Element} element */
function pageBox(element) {
  const box = (getComputedStyle(element).display === 'contents' ? contentsOf(element) : element)
    .getBoundingClientRect();
  return new DOMRect(box.x + scrollX, box.y + scrollY, box.width, box.height);
}

/** @param {Element} element */
function contentsOf(element) {
  const range = document.createRange();
  range.selectNodeContents(element);
  return range;
}

/**
 * Whether an element hides itself and everything in it. `visibility` is left out, because a
 * descendant can undo it.
 * @param {Element} element @param {CSSStyleDeclaration} style
 */
function conceals(element, style) {
  if (!element.checkVisibility({ opacityProperty: true })) {
    return style.display !== 'contents' && !element.matches('option, optgroup');
  }
  return isOutOfSight(element, style, element.getBoundingClientRect());
}

/**
 * Whether something that is drawn is clipped to nothing, or put where nobody can see it.
 * @param {Element} element @param {CSSStyleDeclaration} style @param {DOMRect} box
 */
function isOutOfSight(element, style, box) {
  const name = element.localName;
  if (name === 'html' || name === 'body') return false;
  const { width, height } = box;
  const { position } = style;
  if (width <= 1 && style.overflowX !== 'visible') return true;
  if (height <= 1 && style.overflowY !== 'visible') return true;
  if (width === 0 && height === 0 && style.transform.startsWith('matrix(0,')) return true;
  const positioned = position === 'absolute' || position === 'fixed';
  if (positioned && /^rect\(([01]px,? ?){4}\)$/.test(style.clip)) return true;
  const { clipPath, textIndent } = style;
  if (clipPath === 'inset(50%)' || clipPath === 'inset(100%)') return true;
  if (textIndent !== '0px' && parseFloat(textIndent) <= -999 && !element.matches('a, button, input')) return true;
  if (width === 0 || height === 0) return positioned && box.right + scrollX < -999;
  if (position === 'fixed' && (box.left >= innerWidth || box.top >= innerHeight)) {
    return element instanceof HTMLElement && element.offsetParent === null;
  }
  return (box.right <= 0 || box.bottom <= 0) && isOutOfReach(element, box);
}

/**
 * Whether no scrolling could bring back something that is above or to the left of the viewport.
 * @param {Element} element @param {DOMRect} box
 */
function isOutOfReach(element, box) {
  let { right, bottom } = box;
  for (const ancestor of ancestry(element).slice(1)) {
    const rightToLeft = getComputedStyle(ancestor).direction === 'rtl';
    right += ancestor.scrollLeft + (rightToLeft ? ancestor.scrollWidth - ancestor.clientWidth : 0);
    bottom += ancestor.scrollTop;
  }
  return right <= 0 || bottom <= 0;
}

/** @param {Element} element */
function isShown(element) {
  if (getComputedStyle(element).visibility !== 'visible') return false;
  // Shops draw their own tick boxes and menus over a transparent native one, which still works.
  const native = element.matches('input[type=checkbox], input[type=radio], select');
  if (native && !element.checkVisibility()) return false;
  return !ancestry(element).slice(native ? 1 : 0).some((it) => conceals(it, getComputedStyle(it)));
}

/** @param {number} x @param {number} y */
function elementAt(x, y) {
  let element = document.elementFromPoint(x, y);
  for (;;) {
    const inner = element?.shadowRoot?.elementFromPoint(x, y);
    if (!inner || inner === element) return element;
    element = inner;
  }
}

function focusedElement() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element;
}

/** Whether an element is all in the viewport, with nothing over it. @param {Element} element */
function isInPlainView(element) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  if (left < 0 || top < 0 || right > innerWidth || bottom > innerHeight) return false;
  return [top + 2, bottom - 2].every((y) => {
    const hit = elementAt((left + right) / 2, y);
    return hit && (ancestry(hit).includes(element) || ancestry(element).includes(hit));
  });
}

/** Scrolls as needed to show a node clear of sticky bars. @param {Node} node */
function reveal(node) {
  const element = elementOf(node);
  if (!element || isInPlainView(element)) return;
  for (const shift of [0, -innerHeight / 3, innerHeight / 3, 0]) {
    element.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
    scrollBy({ top: shift, behavior: 'instant' });
    if (isInPlainView(element)) return;
  }
}
