// Blanks sensitive parts of a screenshot. It paints on the picture, so the page is not changed and cannot interfere.

/** @typedef {{values: string[], personal: boolean, pattern: string}} Sensitive */
/** @typedef {{document: number, boxes: Box[]}} Marks */

/** Where sensitive things are now. @param {Sensitive} sensitive @returns {Marks} */
function mark({ values, personal, pattern }) {
  /** @type {Box[]} */
  const boxes = [];
  const personalText = new RegExp(pattern);
  /** @param {string} text */
  const tells = (text) => values.some((value) => text.includes(value)) || (personal && personalText.test(text));

  /** @param {Node} node */
  function visit(node) {
    if (!isElement(node)) {
      if (node.nodeType === Node.TEXT_NODE && tells(node.nodeValue ?? "")) boxes.push(boxOf(node));
      return;
    }
    const [sensitivity, inside] = [sensitivityOf(node), documentIn(node)?.documentElement];
    // Another origin's frame cannot be searched, and is where card numbers are typed.
    const isPersonal = sensitivity === "personal" || (isFrame(node) && !inside);
    const value = asField(node)?.value ?? as(node, "select")?.selectedOptions[0]?.label ?? "";
    if (sensitivity === "secret" || (personal && isPersonal) || tells(value)) boxes.push(boxOf(node));
    for (const child of inside ? [inside] : childrenOf(node)) visit(child);
  }
  if (document.documentElement) visit(document.documentElement);
  return { document: performance.timeOrigin, boxes: boxes.filter((box) => !isEmpty(overlap(box, viewport()))) };
}

/**
 * Gives the JPEG with what was marked before it was taken, and what is sensitive now, painted black.
 * Gives null if there is nothing to paint.
 * @param {{jpeg: string, before: Marks, sensitive: Sensitive}} request
 */
async function blank({ jpeg, before, sensitive }) {
  if (before.document !== performance.timeOrigin) throw new Error("the page changed while its picture was taken");
  const boxes = [...before.boxes, ...mark(sensitive).boxes];
  if (boxes.length === 0) return null;
  const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(jpeg), (byte) => byte.charCodeAt(0))]));
  const canvas = /** @type {HTMLCanvasElement} */ (document.createElementNS(HTML, "canvas"));
  [canvas.width, canvas.height] = [picture.width, picture.height];
  const pen = canvas.getContext("2d");
  if (!pen) throw new Error("there is no canvas to paint on");
  pen.drawImage(picture, 0, 0);
  pen.scale(picture.width / innerWidth, picture.width / innerWidth);
  for (const { left, top, right, bottom } of boxes) pen.fillRect(left - 2, top - 2, right - left + 4, bottom - top + 4);
  return canvas.toDataURL("image/jpeg", 0.7).split(",")[1];
}
