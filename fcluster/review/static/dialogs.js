// The two dialogs: a sheet with something from the server, and the chooser of a person.
import { $, $$, address, complain, onClick, request } from "./page.js";

const sheet = $("#sheet");
const chooser = $("#chooser");
let latestSheet = 0;

export async function openSheet(url, options) {
  const own = ++latestSheet;
  const content = $(".content", sheet);
  const waiting = { className: "empty", textContent: "One moment…" };
  content.replaceChildren(Object.assign(document.createElement("p"), waiting));
  if (!sheet.open) sheet.showModal();
  try {
    const html = await (await request(url, options)).text();
    if (own !== latestSheet) return;
    content.innerHTML = html;
    ($("[autofocus]", content) ?? $("button", content) ?? $("a", content))?.focus();
  } catch (error) {
    if (own === latestSheet) content.firstChild.textContent = error.message;
  }
}

export function closeDialogs() {
  for (const dialog of $$("dialog[open]").reverse()) dialog.close();
}

// Resolves to the chosen person as a subject, or to null.
export function choosePerson(title, query) {
  const [field, content] = [$("input", chooser), $(".content", chooser)];
  let listing;
  const list = async () => {
    const q = field.value;
    const html = await (await request(address("/choose", { ...query, q }))).text();
    if (q === field.value) content.innerHTML = html;
  };
  field.oninput = () => (listing = list().catch(complain));
  field.onkeydown = async (event) => {
    if (event.key !== "Enter" || !field.value) return;
    event.preventDefault();
    await listing;
    $("[data-choice]", content)?.click();
  };
  $("h2", chooser).textContent = title;
  field.value = chooser.returnValue = "";
  content.replaceChildren();
  chooser.showModal();
  field.oninput();
  return new Promise((resolve) => {
    chooser.onclose = () => resolve(JSON.parse(chooser.returnValue || "null"));
  });
}

onClick("[data-choice]", (button, event) => event.detail > 1 || chooser.close(button.dataset.choice));
onClick("[data-sheet]", (button) => openSheet(button.dataset.sheet));
onClick("[data-close]", (button) => button.closest("dialog").close());
for (const dialog of [sheet, chooser]) {
  dialog.addEventListener("close", () => document.body.append($("#toast")));
  dialog.addEventListener("click", (event) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    const isInside = left <= event.x && event.x <= right && top <= event.y && event.y <= bottom;
    if (event.target === dialog && !isInside && event.detail === 1) dialog.close();
  });
}
