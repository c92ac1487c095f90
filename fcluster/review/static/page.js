// What every page can do: ask the server, say something, and bring itself up to date.
export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

const TOAST_MS = 8000;
const series = new URLSearchParams(location.search).get("series");

export function address(path, query = {}) {
  return `${path}?${new URLSearchParams({ ...(series === null ? {} : { series }), ...query })}`;
}

// Throws an error whose message is for the operator.
export async function request(url, options) {
  let response;
  try {
    response = await fetch(url, options);
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error("The app does not answer. Try again.");
  }
  if (response.status === 401) throw new Error("You are signed out. Reload the page.");
  if (!response.ok) throw new Error(await response.text());
  return response;
}

let toastTimer;

// `undo` is called if the operator takes the correction back.
export function toast(text, { undo, isBad = false } = {}) {
  const box = $("#toast");
  // An open dialog covers the page, and makes it deaf.
  ($$("dialog[open]").at(-1) ?? document.body).append(box);
  $("span", box).textContent = text;
  Object.assign($("button", box), { hidden: !undo, onclick: undo });
  box.className = isBad ? "shown failed" : "shown";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.className = ""), TOAST_MS);
}

export const complain = (error) => toast(error.message, { isBad: true });

// How the server last wrote each part, before any script changed it.
const written = new WeakMap();
const remember = (root) => {
  for (const part of $$("[data-live], [data-keep]", root)) written.set(part, part.outerHTML);
};
remember(document);
let latestRefresh = 0;

// Replaces the parts marked data-live. Within them, those marked data-keep stay if they are
// unchanged, so that their pictures are not loaded again and their selection is not lost.
export async function refresh(url = location.href) {
  const own = ++latestRefresh;
  const text = await (await request(url)).text();
  if (own !== latestRefresh) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  const focused = document.activeElement;
  remember(page);
  for (const old of $$("[data-live]")) {
    const part = page.getElementById(old.id);
    if (written.get(part) === written.get(old)) continue;
    for (const piece of $$("[data-keep]", part)) {
      const present = document.getElementById(piece.id);
      const isBeingNamed = present?.contains(focused) && focused.matches(".name input");
      if (isBeingNamed || written.get(present) === written.get(piece)) piece.replaceWith(present);
    }
    old.replaceWith(part);
  }
  document.title = page.title;
  const successor = focused.isConnected ? focused : document.getElementById(focused.id);
  successor?.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
}

export const isTyping = (event) =>
  event.target.matches("select, input:not([type=checkbox], [type=range], [type=file])");

// Whether a key press is free to be a shortcut.
export const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey || isTyping(event) || $("dialog[open]"));

// Calls `handle` for each click on, or inside, an element that matches.
export function onClick(selector, handle) {
  document.addEventListener("click", async (event) => {
    const element = event.target.closest(selector);
    try {
      if (element) await handle(element, event);
    } catch (error) {
      complain(error);
    }
  });
}
