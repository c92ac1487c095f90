// The page holds the next question too, with its pictures loaded, and shows it once an answer is saved.
import "./app.js";
import { send } from "./corrections.js";
import { choosePerson } from "./dialogs.js";
import { $, $$, complain, onClick, refresh } from "./page.js";

// Nobody judges two faces this fast. Such an answer was meant for the question before.
const TOO_SOON_MS = 300;
const MAX_SKIPPED = 500;
let shown = { key: $(".question")?.dataset.question, at: -Infinity };

function noteShown() {
  const key = $(".question")?.dataset.question;
  if (key !== shown.key) shown = { key, at: performance.now() };
}

function skip(key) {
  const url = new URL(location);
  const skipped = [...(url.searchParams.get("skip")?.split(".") ?? []), key];
  url.searchParams.set("skip", skipped.slice(-MAX_SKIPPED).join("."));
  history.replaceState(null, "", url);
}

// With `besides`, the operator says who it is, if not that person.
async function answer(action, { subjects }, besides) {
  if (!besides) return send(action, { subjects });
  const other = await choosePerson("Who is this?", { besides, about: subjects[0].id });
  return other && send(action, { subjects: action === "merge" ? [other, ...subjects] : [...subjects, other] });
}

onClick("[data-answer]", async (button, event) => {
  if (event.detail > 1 || performance.now() - shown.at < TOO_SOON_MS) return;
  const [question, action] = [button.closest(".question"), button.dataset.answer];
  const place = $$("button", question).indexOf(document.activeElement);
  if (action === "skip") skip(question.dataset.question);
  else if (!(await answer(action, JSON.parse(button.dataset.order), button.dataset.choose))) return;
  document.getElementById(question.id)?.remove();
  noteShown();
  $$(".question button")[place]?.focus();
  const url = new URL(location);
  url.searchParams.set("showing", shown.key ?? "");
  await refresh(url).catch(complain);
});
document.addEventListener("refreshed", noteShown);
