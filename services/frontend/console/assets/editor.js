// Saves an agent on top of the version that its editor showed, and on top of no other.

import { whileBusy } from "./forms.js";
import { Refusal, on, refresh, refreshFrom, request, say } from "./page.js";

/** @param {HTMLFormElement} form */
async function save(form) {
  say("notice", "");
  try {
    const version = await request(form.action, Object.fromEntries(new FormData(form)));
    document.getElementById("version")?.setAttribute("value", version);
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== "resource_changed") throw error;
    say("failure", "Not saved: someone changed this agent after you opened it.");
    await refreshFrom(`${form.action}?conflict=true`);
    return document.getElementById("conflict")?.focus();
  }
  say("notice", "Saved. New runs use it.");
  await refresh();
}

export function enableEditor() {
  on("submit", "#editor", (form, event) => {
    event.preventDefault();
    if (form instanceof HTMLFormElement) void whileBusy(form, () => save(form));
  });
}
