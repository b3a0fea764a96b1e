// The transcript: it stays at its end while that is in view, and loads what the reader scrolls to.

import { enableComposer } from "./composer.js";
import { follow } from "./live.js";
import { morph, parse } from "./morph.js";
import { changed, on, report, request } from "./page.js";

const NEAR_THE_END_PX = 60;

/** @param {HTMLElement} transcript */
function stayAtEnd(transcript) {
  let [isPinned, gap, lastTop] = [true, 0, 0];
  const fromEnd = () => transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight;
  const noteScrolling = () => {
    if (transcript.scrollTop === lastTop) return;
    // Growth alone moves the end out of view too, so only scrolling up lets go of it.
    isPinned = fromEnd() < NEAR_THE_END_PX || (isPinned && transcript.scrollTop > lastTop);
    [gap, lastTop] = [0, transcript.scrollTop];
  };
  const settle = () => {
    noteScrolling();
    if (isPinned) transcript.scrollTo({ top: transcript.scrollHeight - transcript.clientHeight - gap });
    lastTop = transcript.scrollTop;
  };
  /** @param {number} distance from the end */
  const pin = (distance) => {
    [isPinned, gap, lastTop] = [true, distance, transcript.scrollTop];
    settle();
  };
  transcript.addEventListener("scroll", noteScrolling);
  on("click", "#transcript summary, #transcript a.figure", () => (isPinned = false));
  document.addEventListener("sent", () => pin(0));
  // The controls stand at the end, so this keeps a counter's button under the pointer.
  document.addEventListener("counted", () => pin(fromEnd()));
  // At once, and not with the next frame: a click may come in between.
  new MutationObserver(settle).observe(transcript, { childList: true, characterData: true, subtree: true });
  const sizes = new ResizeObserver(settle);
  for (const element of [transcript, ...transcript.children]) sizes.observe(element);
  settle();
}

/**
 * Adds its steps to a reply that came with its text alone.
 *
 * @param {Element} reply
 */
async function loadSteps(reply) {
  const address = reply.getAttribute("data-more");
  if (!address) return;
  const fresh = parse(await request(address)).body.firstElementChild;
  if (fresh) morph(reply, fresh);
  else reply.removeAttribute("data-more");
}

/** The address of the messages before the oldest one on the page. */
function earlier() {
  return document.querySelector(".turn")?.getAttribute("data-earlier");
}

/**
 * @param {HTMLElement} transcript
 * @param {Element} button
 */
async function loadEarlier(transcript, button) {
  const address = earlier();
  if (!address || button.ariaBusy) return;
  button.ariaBusy = "true";
  const page = parse(await request(address).finally(() => (button.ariaBusy = null)));
  if (earlier() !== address) return;
  const fromEnd = transcript.scrollHeight - transcript.scrollTop;
  document.querySelector(".turn")?.removeAttribute("data-earlier");
  document.getElementById("turns")?.prepend(...page.querySelectorAll(".turn"));
  changed();
  transcript.scrollTop = transcript.scrollHeight - fromEnd;
}

/** @param {HTMLElement} transcript */
export function enableChat(transcript) {
  const [form, box] = [document.getElementById("composer"), document.getElementById("message")];
  if (form instanceof HTMLFormElement && box instanceof HTMLTextAreaElement) enableComposer(form, box);
  stayAtEnd(transcript);

  const nearby = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        nearby.unobserve(target);
        // If it fails, the next refresh watches it again.
        (target.id === "earlier" ? loadEarlier(transcript, target) : loadSteps(target)).catch(() => {});
      }
    },
    { root: transcript, rootMargin: "400px" },
  );
  const update = () => {
    document.getElementById("earlier")?.toggleAttribute("hidden", !earlier());
    for (const element of transcript.querySelectorAll("[data-more], #earlier")) nearby.observe(element);
    follow();
  };
  on("click", "#earlier", (button) => loadEarlier(transcript, button).catch(report));
  document.addEventListener("patched", update);
  document.addEventListener("visibilitychange", follow);
  update();
}
