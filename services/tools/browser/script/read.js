// Lists everything that the page renders, in its order. Ranking, selectors and checks are the server's.

/**
 * `Element` in page/element.rs.
 * @typedef {object} Item
 * @property {number} id
 * @property {string} role
 * @property {string} [text]
 * @property {string} [name]
 * @property {string} [value]
 * @property {string} [href]
 * @property {number[]} [bbox]
 * @property {number} [z_index]
 * @property {number} [parent]
 * @property {"secret" | "personal"} [sensitivity]
 * @property {boolean} [checked]
 * @property {boolean} [expanded]
 * @property {boolean} [disabled]
 * @property {boolean} [editable]
 * @property {boolean} [clickable]
 * @property {boolean} [group]
 * @property {boolean} [peripheral]
 * @property {boolean} [in_viewport]
 * @property {boolean} [covered]
 */

/**
 * The part of the viewport in which content can be seen. It is null inside a box that has collapsed.
 * @typedef {Box | null} Clip
 */

/**
 * What an element inherits from those around it.
 * @typedef {object} Scope
 * @property {Clip} clip
 * @property {Clip} positionedClip for absolute elements, which escape boxes that are not positioned
 * @property {Clip} frameClip for fixed elements
 * @property {boolean} shown
 * @property {boolean} faded
 * @property {boolean} claimed whether the text here already belongs to an item
 * @property {boolean} pointer
 * @property {boolean} peripheral
 * @property {number} z
 * @property {number} [parent]
 */

const OPAQUE_TAGS = new Set([
  "head",
  "script",
  "style",
  "noscript",
  "select",
  "textarea",
  "video",
  "audio",
  "canvas",
  "title",
  "desc",
  "defs",
]);
/** Groups that tell like controls apart, such as the row of a "Remove" button. */
const PARENT_ROLES = new Set(["row", "listitem", "article", "form", "group", "dialog", "alertdialog"]);
const PERIPHERAL_ROLES = new Set(["navigation", "contentinfo", "complementary"]);
const CHALLENGE_ANSWERS = "[name=g-recaptcha-response], [name=h-captcha-response], [name=cf-turnstile-response]";

class Reader {
  /** @type {Item[]} */
  items = [];
  /** All text so far. An item's text is a slice of it. @type {string[]} */
  pieces = [];
  /** Where the current run of inline content began. */
  runStart = 0;
  /** @type {{item: Item, first: Node, last: Node, scope: Scope} | undefined} */
  run;

  /** @param {Record<string, string>} kinds each role's kind @param {number} nextId @param {number} limit */
  constructor(kinds, nextId, limit) {
    this.kinds = kinds;
    this.nextId = nextId;
    this.limit = limit;
  }

  /** @param {Document} page @param {Clip} clip @param {Partial<Scope>} outer */
  visitDocument(page, clip, outer) {
    const start = { shown: true, faded: false, claimed: false, pointer: false, peripheral: false, z: 0, ...outer };
    if (page.documentElement)
      this.visit(page.documentElement, { ...start, clip, positionedClip: clip, frameClip: clip });
    this.endRun();
  }

  /** @param {Element} element @param {Scope} outer */
  visit(element, outer) {
    if (this.items.length > this.limit) return;
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === "none") return;
    const [{ localName }, { position }] = [element, style];
    const isPage = localName === "html" || localName === "body";
    const scope = enter(style, position, isPage, outer);
    const hasBox = display !== "inline" && display !== "contents";
    const isBlock = !display.startsWith("inline") && display !== "contents";
    if (isBlock) this.endRun();
    if (hasBox || localName === "br") this.pieces.push(" ");

    // A label stands in for a control that its page has hidden in order to draw its own.
    const labelled = as(element, "label")?.control;
    const subject = labelled && !labelled.checkVisibility({ visibilityProperty: true }) ? labelled : element;
    const looksClickable =
      !isPage && !labelled && ((scope.pointer && !outer.pointer) || element.hasAttribute("onclick"));
    const role = roleOf(subject, this.kinds) ?? (looksClickable && !outer.claimed ? "text" : undefined);
    const kind = role && this.kinds[role];
    // A transparent input is usually the real part of a styled control.
    const isThere = scope.shown && scope.clip && (!scope.faded || is(element, "input, select"));
    const item = role && isThere ? this.add(element, role, scope) : undefined;

    const inner = { ...scope };
    if (hasBox && !isPage && style.overflowY !== "visible") inner.clip = narrow(scope.clip, boxOf(element));
    if (position !== "static") inner.positionedClip = inner.clip;
    // A label's text is its control's, unless that has a text of its own.
    const isName = labelled ? !is(labelled, "button, [aria-label], [aria-labelledby]") : false;
    inner.claimed ||= isName || (item !== undefined && kind !== "group");
    inner.peripheral ||= PERIPHERAL_ROLES.has(role ?? "");
    if (item && PARENT_ROLES.has(item.role)) inner.parent = this.items.length - 1;
    const start = this.pieces.length;
    if (!hasBox || style.contentVisibility !== "hidden") this.visitContent(element, inner);
    if (isBlock) this.endRun();
    if (hasBox) this.pieces.push(" ");
    if (!item) return;

    const button = as(element, "input");
    const caption = button && /submit|button|reset/.test(button.type) ? button.value || button.type : undefined;
    const text = tidy(caption ?? this.pieces.slice(start).join(""));
    const name = kind === "group" ? nameOf(subject, "") : nameOf(subject, text) || pictureName(element);
    item.text = text || name;
    if (name !== item.text) item.name = name;
    if (kind === "group") item.group = true;
    if (kind === "control" || looksClickable) item.clickable = true;
    Object.assign(item, stateOf(subject));
    place(item, element, boxOf(element), scope);
  }

  /** @param {Element} element @param {Scope} scope */
  visitContent(element, scope) {
    const select = as(element, "select");
    if (select && scope.shown && scope.clip) {
      for (const option of select.options) {
        const state = { text: tidy(option.label), value: option.value, checked: option.selected, group: true };
        Object.assign(this.add(option, "option", scope), state, { disabled: option.matches(":disabled") });
      }
    }
    if (isFrame(element)) {
      const page = documentIn(element);
      this.endRun();
      if (page && scope.shown) this.visitDocument(page, narrow(scope.clip, boxOf(element)), scope);
    } else if (!OPAQUE_TAGS.has(element.localName)) {
      for (const child of childrenOf(element)) {
        if (isElement(child)) this.visit(child, scope);
        else if (child.nodeType === Node.TEXT_NODE) this.visitText(child, scope);
      }
    }
  }

  /** @param {Node} node @param {Scope} scope */
  visitText(node, scope) {
    if (!scope.shown || scope.faded || !scope.clip) return;
    const text = node.nodeValue ?? "";
    this.pieces.push(text);
    if (scope.claimed || !/[^\s|·•»,]/.test(text)) return;
    this.run ??= { item: this.add(node, "text", scope), first: node, last: node, scope };
    this.run.last = node;
  }

  /** A sentence is one item, with the text of its links and of any other markup in it. */
  endRun() {
    if (this.run) {
      const { item, first, last, scope } = this.run;
      item.text = tidy(this.pieces.slice(this.runStart).join(""));
      const from = boxOf(first);
      const to = last === first ? from : boxOf(last);
      const [left, right] = [Math.min(from.left, to.left), Math.max(from.right, to.right)];
      place(item, first, { left, top: from.top, right, bottom: to.bottom }, scope);
    }
    this.run = undefined;
    this.runStart = this.pieces.length;
  }

  /** @param {Node} node @param {string} role @param {Scope} scope */
  add(node, role, scope) {
    const id = ids.get(node) ?? this.nextId++;
    ids.set(node, id);
    nodes.set(id, node);
    /** @type {Item} */
    const item = { id, role, parent: scope.parent, z_index: scope.z || undefined };
    if (scope.peripheral) item.peripheral = true;
    this.items.push(item);
    return item;
  }
}

/**
 * @param {CSSStyleDeclaration} style @param {string} position @param {boolean} isPage @param {Scope} outer
 * @returns {Scope}
 */
function enter(style, position, isPage, outer) {
  // Spreading `outer` and then replacing some of its fields would be slow.
  return {
    positionedClip: outer.positionedClip,
    frameClip: outer.frameClip,
    claimed: outer.claimed,
    peripheral: outer.peripheral,
    parent: outer.parent,
    clip: position === "fixed" ? outer.frameClip : position === "absolute" ? outer.positionedClip : outer.clip,
    shown: style.visibility === "visible",
    faded: outer.faded || style.opacity === "0",
    pointer: !isPage && style.cursor === "pointer",
    z: (position !== "static" && parseInt(style.zIndex)) || outer.z,
  };
}

/** @param {Clip} clip @param {Box} box */
const narrow = (clip, box) => (clip && !isEmpty(box) ? overlap(clip, box) : null);

/** @param {Item} item @param {Node} node @param {Box} box @param {Scope} scope */
function place(item, node, box, { clip }) {
  item.bbox = [box.left, box.top, box.right - box.left, box.bottom - box.top].map(Math.round);
  if (!clip || isEmpty(overlap(box, clip))) return;
  item.in_viewport = true;
  // Finding nothing but an ancestor means that the pointer passes through the node, which hides nothing.
  const { cover } = item.group ? {} : reach(node, clip);
  if (cover && !encloses(cover, node)) item.covered = true;
}

/**
 * `Page` in page/mod.rs, or null if there is too much of it.
 * @param {{kinds: Record<string, string>, next_id: number, max_elements: number, max_characters: number}} request
 */
function read({ kinds, next_id, max_elements, max_characters }) {
  nodes.clear();
  const reader = new Reader(kinds, next_id, max_elements);
  reader.visitDocument(document, viewport(), {});
  const characters = reader.items.reduce((sum, item) => sum + (item.text?.length ?? 0) + (item.href?.length ?? 0), 0);
  if (reader.items.length > max_elements || characters > max_characters) return null;
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  return {
    url: location.href,
    title: document.title,
    status: navigation?.responseStatus ?? 0,
    loading: document.readyState === "loading",
    challenge_answered: [...document.querySelectorAll(CHALLENGE_ANSWERS)].some((answer) => asField(answer)?.value),
    elements: reader.items,
    next_id: reader.nextId,
  };
}
