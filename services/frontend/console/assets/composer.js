// Writing a message: Enter, attachments, and a draft that outlasts a reload.

import { deliver, randomHex, whileBusy } from "./forms.js";
import { on, refresh, say } from "./page.js";

/** As base64, more would pass the limit on a request. */
const MAX_ATTACHED_BYTES = 14 * 2 ** 20;
const MAX_TITLE_CHARACTERS = 48;

/** @type {File[]} */
let files = [];
/** They last until a message is accepted, so that sending it again after a failure cannot send it twice. */
let [attempt, threadTag] = [{ message: "", key: "" }, randomHex(3)];

/** @param {Iterable<File>} added */
function attach(added) {
  const all = [...files, ...added];
  if (all.reduce((bytes, file) => bytes + file.size, 0) > MAX_ATTACHED_BYTES) {
    return say(
      "failure",
      `A message's files may have ${MAX_ATTACHED_BYTES / 2 ** 20} MiB in all. Attach smaller ones.`,
    );
  }
  setFiles(all);
}

/** @param {File[]} chosen */
function setFiles(chosen) {
  files = chosen;
  const chips = files.map((file) => {
    const chip = Object.assign(document.createElement("button"), { type: "button", className: "chip removable" });
    chip.textContent = file.name;
    chip.ariaLabel = `Remove ${file.name}`;
    chip.addEventListener("click", () => setFiles(files.filter((other) => other !== file)));
    return chip;
  });
  document.getElementById("attachments")?.replaceChildren(...chips);
}

/** @param {File} file */
async function encode(file) {
  /** @type {string} */
  const address = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.addEventListener("load", () => resolve(String(reader.result)));
    reader.addEventListener("error", () => reject(reader.error));
    reader.readAsDataURL(file);
  });
  // Browsers know no type for most source files, and Windows calls a CSV file a workbook.
  const mediaType = /\.csv$/i.test(file.name) ? "text/csv" : file.type || "text/plain";
  return { name: file.name, media_type: mediaType, data: address.slice(address.lastIndexOf(",") + 1) };
}

/**
 * The tag keeps two chats that start alike apart. The server leaves it out of titles.
 *
 * @param {string} text
 */
function threadName(text) {
  const characters = Array.from(text.replaceAll(/[\s\0]+/g, " ").trim());
  const title = characters.slice(0, MAX_TITLE_CHARACTERS).join("");
  return `${title}${characters.length > MAX_TITLE_CHARACTERS ? "…" : ""} #${threadTag}`;
}

/** @param {HTMLFormElement} form */
function draftKey(form) {
  return `draft:${form.dataset.thread ?? ""}`;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLTextAreaElement} box
 */
async function send(form, box) {
  const [text, sentFiles] = [box.value, files];
  if (!text.trim()) return files.length ? say("failure", "Write what to do with the files.") : undefined;
  const thread = form.dataset.thread ?? threadName(text);
  const agent = new FormData(form).get("agent");
  const message = JSON.stringify([text, thread, agent, files.map((file) => [file.name, file.lastModified])]);
  if (attempt.message !== message) attempt = { message, key: randomHex(16) };
  const fields = { text, thread, agent, attachments: await Promise.all(files.map(encode)) };
  await deliver({ ...fields, idempotency_key: attempt.key });

  [attempt, threadTag] = [{ message: "", key: "" }, randomHex(3)];
  // What was typed meanwhile is the start of the next message.
  box.value = box.value.startsWith(text) ? box.value.slice(text.length) : box.value;
  setFiles(files.filter((file) => !sentFiles.includes(file)));
  sessionStorage.removeItem(draftKey(form));
  if (form.dataset.thread === undefined) history.replaceState(null, "", `/?${new URLSearchParams({ thread })}`);
  form.dataset.thread = thread;
  form.dispatchEvent(new Event("sent", { bubbles: true }));
  void refresh();
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLTextAreaElement} box
 */
export function enableComposer(form, box) {
  box.value ||= sessionStorage.getItem(draftKey(form)) ?? "";
  box.addEventListener("input", () => sessionStorage.setItem(draftKey(form), box.value));
  box.addEventListener("keydown", (event) => {
    // Enter also confirms a word in an input method.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void whileBusy(form, () => send(form, box));
  });

  on("click", "[data-suggestion]", (button) => {
    box.value = button.textContent;
    box.focus();
    form.requestSubmit();
  });

  box.addEventListener("paste", (event) => attach(event.clipboardData?.files ?? []));
  on("dragover", ".conversation", (_, event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  on("drop", ".conversation", (_, event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach(event.dataTransfer.files);
  });
  on("change", "#files", (input) => {
    if (!(input instanceof HTMLInputElement)) return;
    attach(input.files ?? []);
    input.value = "";
  });
  on("change", "#agent", () => {
    const address = new URL(location.href);
    address.searchParams.set("agent", String(new FormData(form).get("agent")));
    history.replaceState(null, "", address);
    return refresh();
  });
}
