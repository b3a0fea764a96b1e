// Presses at a place and at a time, whatever is there by then. Playwright's own would wait for their element.
//
// Each carries its time, so a busy machine cannot turn a double click into two slow ones.

import assert from "node:assert/strict";
import { page } from "./browser.js";

const devtools = await page.context().newCDPSession(page);

/** @typedef {{x: number, y: number}} Point */

/**
 * The middle of a button, once it takes a press.
 *
 * @param {import("playwright-core").Locator} button
 * @returns {Promise<Point>}
 */
export async function aimAt(button) {
  await button.and(page.locator(":not([aria-disabled])")).hover();
  return middleOf(button);
}

/** @param {import("playwright-core").Locator} element */
export async function middleOf(element) {
  const box = await element.boundingBox();
  assert.ok(box);
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

/**
 * @param {Point} point
 * @param {number} at in milliseconds since 1970
 * @param {number} clickCount 2 if the system takes it for the second half of a double click
 */
export async function click(point, at = Date.now(), clickCount = 1) {
  for (const type of /** @type {const} */ (["mousePressed", "mouseReleased"])) {
    await devtools.send("Input.dispatchMouseEvent", {
      type,
      ...point,
      button: "left",
      clickCount,
      timestamp: at / 1000,
    });
  }
}

/**
 * @param {Point} point
 * @param {number} at in milliseconds since 1970
 */
export async function tap(point, at = Date.now()) {
  await devtools.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: [point], timestamp: at / 1000 });
  await devtools.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [], timestamp: at / 1000 });
}

/** @param {Point} point */
export function textAt(point) {
  return page.evaluate(({ x, y }) => document.elementFromPoint(x, y)?.textContent, point);
}
