// What the other scripts know about nodes. All of them run as one, in an isolated world that the page cannot see into.
// `instanceof` fails for the nodes of a frame, so kinds are told apart by name.

/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */
/** @typedef {{x: number, y: number}} Point */

const HTML = "http://www.w3.org/1999/xhtml";

/** @type {WeakMap<Node, number>} */
const ids = new WeakMap();
/** The nodes of the latest reading. @type {Map<number, Node>} */
const nodes = new Map();
/** A "show password" button changes a field's type, but not what it holds. @type {WeakSet<Element>} */
const secretFields = new WeakSet();

/** @param {Node} node @returns {node is Element} */
const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Node} node @param {Tag} tag
 * @returns {HTMLElementTagNameMap[Tag] | null}
 */
const as = (node, tag) =>
  isElement(node) && node.localName === tag && node.namespaceURI === HTML
    ? /** @type {HTMLElementTagNameMap[Tag]} */ (node)
    : null;

/** A form's fields hide its members of the same name, such as `matches`. @param {Element} element @param {string} css */
const is = (element, css) => Element.prototype.matches.call(element, css);

/** @param {Node} node */
const asField = (node) => as(node, "input") ?? as(node, "textarea");

/** @param {string | null | undefined} text */
const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();

/** The children as they are rendered: through open shadow roots and slots. @param {Element} element @returns {Node[]} */
function childrenOf(element) {
  const assigned = as(element, "slot")?.assignedNodes();
  if (assigned?.length) return assigned;
  if (as(element, "details")?.open === false) return [...element.querySelectorAll(":scope > summary")];
  // This is several times as fast as `childNodes`.
  const children = [];
  for (let child = (element.shadowRoot ?? element).firstChild; child; child = child.nextSibling) children.push(child);
  return children;
}

/** @param {Node} node @returns {Element | null} */
function parentOf(node) {
  const { assignedSlot, parentElement, parentNode } = /** @type {Element} */ (node);
  return assignedSlot ?? parentElement ?? /** @type {ShadowRoot | null} */ (parentNode)?.host ?? null;
}

/** @param {Node} outer @param {Node | null} inner */
function encloses(outer, inner) {
  while (inner && inner !== outer) inner = parentOf(inner);
  return inner === outer;
}

/** The document in a frame, if it has our origin. @param {Element} element */
const documentIn = (element) => /** @type {HTMLIFrameElement} */ (element).contentDocument ?? null;

/** @param {Element} element */
const isFrame = (element) => element.localName === "iframe" || element.localName === "frame";

/** @param {Node} node */
const frameOf = (node) => (node.ownerDocument === document ? null : node.ownerDocument?.defaultView?.frameElement);

/** Where the document of `node` starts in the tab's viewport. @param {Node} node @returns {Point} */
function originOf(node) {
  const frame = frameOf(node);
  if (!frame) return { x: 0, y: 0 };
  const [{ left, top }, style] = [boxOf(frame), getComputedStyle(frame)];
  const [x, y] = [frame.clientLeft + parseFloat(style.paddingLeft), frame.clientTop + parseFloat(style.paddingTop)];
  return { x: left + x, y: top + y };
}

/** @param {Node} node @returns {Element | Range} */
function shapeOf(node) {
  if (isElement(node)) return node;
  // Every live range slows each change of the page, so there is just the one.
  range.selectNodeContents(node);
  return range;
}
const range = new Range();

/** @param {Box} box @param {Point} by @returns {Box} */
const moved = (box, { x, y }) => ({
  left: box.left + x,
  top: box.top + y,
  right: box.right + x,
  bottom: box.bottom + y,
});

/** @param {Node} node */
const boxOf = (node) => moved(shapeOf(node).getBoundingClientRect(), originOf(node));

/** @param {Box} a @param {Box} b @returns {Box} */
const overlap = (a, b) => ({
  left: Math.max(a.left, b.left),
  top: Math.max(a.top, b.top),
  right: Math.min(a.right, b.right),
  bottom: Math.min(a.bottom, b.bottom),
});

/** @param {Box} box */
const isEmpty = (box) => box.right <= box.left || box.bottom <= box.top;

/** @returns {Box} */
const viewport = () => ({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });

/** What a click at `point` would land on. @param {Point} point */
function elementAt({ x, y }) {
  let found = document.elementFromPoint(x, y);
  while (found) {
    const inside = found.shadowRoot ?? documentIn(found);
    const origin = originOf(documentIn(found)?.documentElement ?? found);
    const deeper = inside?.elementFromPoint(x - origin.x, y - origin.y);
    if (!deeper || deeper === found) break;
    found = deeper;
  }
  // Text that is drawn in a slot is reported as its shadow host, though a click reaches what is around the slot.
  const slotted = found?.shadowRoot ? [...found.childNodes].filter((child) => child.nodeType === Node.TEXT_NODE) : [];
  const text = slotted.find(
    (child) => !isEmpty(overlap(boxOf(child), { left: x, top: y, right: x + 1, bottom: y + 1 })),
  );
  return text ? parentOf(text) : found;
}

/**
 * A point at which a click reaches `node`, or else what is in the way.
 * @param {Node} node @param {Box} clip
 * @returns {{point?: Point, cover?: Element}}
 */
function reach(node, clip) {
  const target = isElement(node) ? node : (parentOf(node) ?? node);
  const labels = [...(as(target, "input")?.labels ?? [])];
  const origin = originOf(node);
  let cover;
  // A link that wraps has a box for each line, and a styled checkbox is reached through its label.
  for (const rect of [node, ...labels].flatMap((each) => [...shapeOf(each).getClientRects()].slice(0, 4))) {
    const box = overlap(moved(rect, origin), clip);
    if (isEmpty(box)) continue;
    const point = { x: (box.left + box.right) / 2, y: (box.top + box.bottom) / 2 };
    const found = elementAt(point);
    if ([target, ...labels].some((each) => encloses(each, found))) return { point };
    cover ??= found ?? undefined;
  }
  return { cover };
}

/** @param {Element} element @returns {"secret" | "personal" | undefined} */
function sensitivityOf(element) {
  const field = asField(element);
  if (!field || ["checkbox", "radio", "submit", "button", "reset", "image"].includes(field.type)) return undefined;
  const hints = `${field.type} ${field.getAttribute("autocomplete")} ${field.name} ${field.id} ${field.inputMode}`;
  const isMasked = /disc|circle|square/.test(getComputedStyle(field).getPropertyValue("-webkit-text-security"));
  if (isMasked || /passw(or)?d|one-time-code|cc-number|cc-csc/i.test(hints)) secretFields.add(field);
  if (secretFields.has(field)) return "secret";
  return /e-?mail|\btel\b|phone/i.test(hints) ? "personal" : undefined;
}

/** A tab that is not being drawn has no frames, hence the timer. @returns {Promise<unknown>} */
const nextFrame = () =>
  new Promise((resolve) => {
    requestAnimationFrame(() => setTimeout(resolve));
    setTimeout(resolve, 100);
  });
