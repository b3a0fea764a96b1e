// The transcript: it stays at its end while that is in view, and loads what the reader scrolls to.

import { enableComposer } from "./composer.js";
import { follow } from "./live.js";
import { morph, parse } from "./morph.js";
import { changed, on, report, request } from "./page.js";

const NEAR_THE_END_PX = 60;

/** @param {HTMLElement} transcript */
function stayAtEnd(transcript) {
  let [isPinned, lastTop] = [true, 0];
  const settle = () => isPinned && transcript.scrollTo({ top: transcript.scrollHeight });
  transcript.addEventListener("scroll", () => {
    const { scrollTop, scrollHeight, clientHeight } = transcript;
    // Growth alone moves the end out of view too, so only scrolling up lets go of it.
    isPinned = scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PX || (isPinned && scrollTop >= lastTop);
    lastTop = scrollTop;
  });
  on("click", "#transcript summary, #transcript a.figure", () => (isPinned = false));
  document.addEventListener("sent", () => {
    isPinned = true;
    settle();
  });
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
