// An element's role, name and state, after ARIA.

/** @type {Map<string, string>} */
const ROLE_OF_TAG = new Map(
  Object.entries({
    article: "article",
    aside: "complementary",
    button: "button",
    dialog: "dialog",
    fieldset: "group",
    figure: "figure",
    footer: "contentinfo",
    form: "form",
    frame: "iframe",
    h1: "heading",
    h2: "heading",
    h3: "heading",
    h4: "heading",
    h5: "heading",
    h6: "heading",
    header: "banner",
    iframe: "iframe",
    img: "img",
    li: "listitem",
    main: "main",
    meter: "meter",
    nav: "navigation",
    ol: "list",
    output: "status",
    progress: "progressbar",
    search: "search",
    summary: "button",
    table: "table",
    td: "cell",
    textarea: "textbox",
    th: "columnheader",
    tr: "row",
    ul: "list",
  }),
);

/** @type {Map<string, string>} */
const ROLE_OF_INPUT = new Map(
  Object.entries({
    button: "button",
    checkbox: "checkbox",
    file: "button",
    image: "button",
    number: "spinbutton",
    radio: "radio",
    range: "slider",
    reset: "button",
    search: "searchbox",
    submit: "button",
  }),
);

/** @param {Element} element */
const isEditor = (element) =>
  element.hasAttribute("contenteditable") && /** @type {HTMLElement} */ (element).isContentEditable;

/** @param {Element} element @param {Record<string, string>} known @returns {string | undefined} */
function roleOf(element, known) {
  const stated = element
    .getAttribute("role")
    ?.toLowerCase()
    .split(/\s+/)
    .find((role) => Object.hasOwn(known, role));
  if (stated) return stated;
  const [input, select] = [as(element, "input"), as(element, "select")];
  if (input) return ROLE_OF_INPUT.get(input.type) ?? "textbox";
  if (select) return select.multiple || select.size > 1 ? "listbox" : "combobox";
  if (element.localName === "a" && is(element, ":any-link")) return "link";
  return isEditor(element) ? "textbox" : ROLE_OF_TAG.get(element.localName);
}

/** @param {Node} node */
function isHidden(node) {
  const style = isElement(node) ? getComputedStyle(node) : undefined;
  return style?.display === "none" || style?.visibility === "hidden";
}

/** The text of a label, without its control's or that of a hidden warning. @param {Node} node @returns {string} */
function labelText(node) {
  if (!isElement(node)) return node.nodeType === Node.TEXT_NODE ? (node.nodeValue ?? "") : "";
  if (["select", "textarea", "script", "style"].includes(node.localName)) return "";
  return childrenOf(node)
    .map((child) => (isHidden(child) ? "" : labelText(child)))
    .join("");
}

/** @param {Iterable<Element | null> | null | undefined} labels */
const textOf = (labels) => tidy([...(labels ?? [])].map((label) => (label ? labelText(label) : "")).join(" "));

/** @param {Element} element @param {string} text what it shows */
function nameOf(element, text) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const references = element
    .getAttribute("aria-labelledby")
    ?.split(/\s+/)
    .map((id) => root.getElementById(id));
  /** @param {string} name */
  const attribute = (name) => tidy(element.getAttribute(name));
  return (
    textOf(references) ||
    attribute("aria-label") ||
    textOf(as(element, "form") ? null : /** @type {HTMLInputElement} */ (element).labels) ||
    text ||
    attribute("alt") ||
    attribute("placeholder") ||
    attribute("title") ||
    (is(element, "input, textarea, select") ? attribute("name") : "")
  );
}

/** The name of a link or button that shows only a picture. @param {Element} element */
function pictureName(element) {
  const picture = element.querySelector("[alt]:not([alt='']), [aria-label], svg title");
  return tidy(picture?.getAttribute("alt") ?? picture?.getAttribute("aria-label") ?? picture?.textContent);
}

/** @param {Element} element @param {string} name */
function ariaFlag(element, name) {
  const value = element.getAttribute(name);
  return value === null ? undefined : value === "true";
}

/** Where a link leads, or what a frame shows. @param {Element} element */
function addressOf(element) {
  if (isFrame(element)) return /** @type {HTMLIFrameElement} */ (element).src;
  if (element.localName !== "a") return undefined;
  const { href } = /** @type {HTMLAnchorElement | SVGAElement} */ (element);
  return typeof href === "string" ? href : href?.baseVal && URL.parse(href.baseVal, element.baseURI)?.href;
}

/** @param {Element} element @returns {Partial<Item>} */
function stateOf(element) {
  const [input, field, select] = [as(element, "input"), asField(element), as(element, "select")];
  const isToggle = input?.type === "checkbox" || input?.type === "radio";
  const takesText = field !== null && !isToggle && ROLE_OF_INPUT.get(field.type) !== "button";
  const sensitivity = sensitivityOf(element);
  const details = as(element, "summary") && element.parentElement && as(element.parentElement, "details");

  let value =
    element.getAttribute("aria-valuenow") ?? (as(element, "progress") ?? as(element, "meter"))?.value.toString();
  if (takesText) value = sensitivity === "secret" && field.value ? "[hidden]" : field.value;
  else if (select) value = [...select.selectedOptions].map((option) => tidy(option.label)).join(", ");
  else if (isEditor(element)) value = /** @type {HTMLElement} */ (element).innerText.trim();

  return {
    value,
    sensitivity,
    href: addressOf(element) || undefined,
    editable: (takesText && !field.readOnly) || isEditor(element) || undefined,
    disabled:
      is(element, ":disabled, [aria-disabled=true], [inert], :is([aria-disabled=true], [inert]) *") || undefined,
    checked: isToggle
      ? input.checked
      : (ariaFlag(element, "aria-checked") ?? ariaFlag(element, "aria-pressed") ?? ariaFlag(element, "aria-selected")),
    expanded: details ? details.open : ariaFlag(element, "aria-expanded"),
  };
}
