// Patches the page to match fresh HTML, and leaves alone what the reader is doing: focus, scrolling, typing, open cards.

/**
 * Makes `old` look like `fresh`, whose nodes it may take.
 *
 * - A child with `data-keep` stays as the page has it, if the page has one with its id.
 * - An element with `data-partial` lists only its latest children, so the page keeps the others.
 *
 * @param {Element} old
 * @param {Element} fresh
 */
export function morph(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function morphChildren(old, fresh) {
  const byId = new Map([...old.children].map((child) => [child.id, child]));
  const unnamed = [...old.childNodes].filter((child) => !idOf(child)).toReversed();
  const wanted = [...fresh.childNodes].map((child) => {
    if (idOf(child)) return patched(byId.get(idOf(child)), child);
    return patched(kindOf(unnamed.at(-1)) === kindOf(child) ? unnamed.pop() : undefined, child);
  });

  // Moving a node would reset it, so what goes is removed first, and what stays need not move.
  const staying = new Set(wanted);
  const first = wanted[0];
  const keepsEarlier = fresh.hasAttribute("data-partial") && first?.parentNode === old;
  let next = keepsEarlier ? first : old.firstChild;
  const leaving = [];
  for (let child = next; child; child = child.nextSibling) if (!staying.has(child)) leaving.push(child);
  while (next && !staying.has(next)) next = next.nextSibling;
  for (const child of leaving) child.remove();
  for (const child of wanted) {
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

/**
 * @param {ChildNode | undefined} old
 * @param {ChildNode} fresh
 * @returns {ChildNode} whichever of the two belongs in the page
 */
function patched(old, fresh) {
  if (old?.nodeName !== fresh.nodeName) return fresh;
  if (old instanceof Element && fresh instanceof Element) {
    if (!fresh.hasAttribute("data-keep") && !old.isEqualNode(fresh)) morph(old, fresh);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}

/** @param {Node | undefined} node */
function kindOf(node) {
  return node instanceof Element ? `${node.nodeName}.${node.classList[0] ?? ""}` : node?.nodeName;
}

/**
 * @param {string} html from the console's server, and from nowhere else
 * @returns {Document}
 */
export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}
