// The parts of actions that happen in the page. Clicks and keys are sent by the server, so that they are trusted.

/** Inputs that take no keystrokes, or take them in a form that depends on the locale. */
const PICKERS = new Set(["color", "date", "datetime-local", "month", "range", "time", "week"]);

/** @param {number} id */
function nodeWith(id) {
  const node = nodes.get(id);
  return node?.isConnected ? node : undefined;
}

/** @param {number} id */
function elementWith(id) {
  const node = nodeWith(id);
  return /** @type {HTMLElement | null | undefined} */ (node && (isElement(node) ? node : parentOf(node)));
}

/**
 * Brings an element into view, and finds where to click it. `Aim` in session/target.rs.
 * @param {number} id
 * @returns {Promise<{at: Point} | {covered: string} | "moving" | "unreachable">}
 */
async function aim(id) {
  const node = nodeWith(id);
  if (!node) return "moving";
  // The middle of the viewport is where a sticky header or footer is least likely to be.
  if (!reach(node, viewport()).point) {
    elementWith(id)?.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  }
  const before = JSON.stringify(boxOf(node));
  await nextFrame();
  if (!node.isConnected || JSON.stringify(boxOf(node)) !== before) return "moving";
  const { point, cover } = reach(node, viewport());
  if (point) return { at: point };
  if (!cover) return "unreachable";
  const text = encloses(cover, node) ? "" : tidy(/** @type {HTMLElement} */ (cover).innerText).slice(0, 2000);
  const name = cover.getAttribute("id");
  return { covered: `<${cover.localName}${name ? ` id=${name}` : ""}> ${text}`.trim() };
}

/** @param {Element} element */
function announceChange(element) {
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

/** Gives false if the element will not take the focus, so that keys would go elsewhere. @param {number} id */
function focusOn(id) {
  const element = elementWith(id);
  element?.focus();
  const root = /** @type {Document | ShadowRoot | undefined} */ (element?.getRootNode());
  return Boolean(element && root && encloses(element, root.activeElement));
}

/**
 * Selects what a field holds, so that typing replaces it. A picker is given its value at once.
 * @param {{id: number, text: string}} request
 * @returns {"selected" | "filled" | "malformed" | "unfocused"}
 */
function beginTyping({ id, text }) {
  const element = elementWith(id);
  if (!element || !focusOn(id)) return "unfocused";
  const field = asField(element);
  if (field && PICKERS.has(field.type)) {
    const old = field.value;
    field.value = text;
    if (field.value !== text.toLowerCase() && field.value !== text) {
      field.value = old;
      return "malformed";
    }
    announceChange(field);
    return "filled";
  }
  if (field) field.select();
  else element.ownerDocument.getSelection()?.selectAllChildren(element);
  return "selected";
}

/** Gives false if the list cannot hold that choice. @param {{id: number, options: number[]}} request */
function choose({ id, options }) {
  const node = nodeWith(id);
  const select = node && as(node, "select");
  if (!select || (options.length > 1 && !select.multiple)) return false;
  select.focus();
  for (const option of select.options) option.selected = options.includes(ids.get(option) ?? -1);
  announceChange(select);
  return true;
}

/** The innermost box around `start` that scrolls, or else the page. @param {Element | null | undefined} start */
function scrollerAround(start) {
  for (let element = start; element; element = parentOf(element)) {
    const overflows = element.scrollHeight > element.clientHeight || element.scrollWidth > element.clientWidth;
    const isPage = element === element.ownerDocument.documentElement;
    if (overflows && !isPage && /auto|scroll/.test(getComputedStyle(element).overflow)) return element;
  }
  return start?.ownerDocument.scrollingElement ?? document.documentElement;
}

/** Many applications keep the page still, and scroll a box in the middle of it. */
function mainScroller() {
  const page = document.scrollingElement;
  if (page && page.scrollHeight > page.clientHeight) return page;
  return scrollerAround(elementAt({ x: innerWidth / 2, y: innerHeight / 2 }));
}

/** @param {{id: number | null, direction: string | null}} request */
function scrollPage({ id, direction }) {
  const element = id === null ? undefined : elementWith(id);
  if (direction === null) return element?.scrollIntoView({ block: "center", behavior: "instant" });
  const box = element ? scrollerAround(element) : mainScroller();
  const [across, down, all] = [box.clientWidth * 0.8, box.clientHeight * 0.8, box.scrollHeight];
  /** @type {Record<string, number[]>} */
  const moves = {
    up: [0, -down],
    down: [0, down],
    left: [-across, 0],
    right: [across, 0],
    top: [0, -all],
    bottom: [0, all],
  };
  const [left, top] = moves[direction];
  box.scrollBy({ left, top, behavior: "instant" });
}

/** Scrolls to `top` unless it is null, and says where the page stands. @param {number | null} top */
function scrollPosition(top) {
  const box = mainScroller();
  if (top !== null) box.scrollTo({ top, behavior: "instant" });
  return { top: box.scrollTop, screen: box.clientHeight, height: box.scrollHeight };
}
