// Sending corrections, and naming in place.
import { choosePerson, closeDialogs, openSheet } from "./dialogs.js";
import { $, address, complain, onClick, refresh, request, toast } from "./page.js";

let isSending = false;

// Returns the reply if the correction was made. One is sent at a time. The order may be a file.
export async function send(action, order) {
  if (isSending) return null;
  isSending = true;
  document.body.ariaBusy = "true";
  try {
    const [kind, body] = order instanceof File ? ["octet-stream", order] : ["json", JSON.stringify(order)];
    const options = { method: "POST", headers: { "Content-Type": `application/${kind}` }, body };
    const response = await request(address(`/do/${action}`), options);
    const reply = await response.json();
    if (reply.ask) {
      await openSheet(reply.ask);
      return null;
    }
    closeDialogs();
    toast(reply.said, { isBad: reply.is_bad, undo: reply.undo && (() => correct("undo", { shown: reply.undo })) });
    return reply;
  } catch (error) {
    closeDialogs();
    complain(error);
    await refresh().catch(() => {});
    return null;
  } finally {
    isSending = false;
    document.body.ariaBusy = null;
  }
}

// Sends a correction, and shows its result.
export async function correct(action, order) {
  const reply = await send(action, order);
  if (reply) await refresh().catch(complain);
  return reply;
}

// Asks who the clips are, and moves them there.
export async function moveClips(clips, besides) {
  const title = clips.length > 1 ? `Who are these ${clips.length} clips?` : "Who is this?";
  const person = await choosePerson(title, { besides, about: clips[0].id });
  return person && correct("move", { subjects: [...clips, person] });
}

onClick("[data-do]", async (button, event) => {
  if (event.detail > 1) return; // The second click may have landed on a button that is new.
  const { do: action, choose, then } = button.dataset;
  const order = JSON.parse(button.dataset.order);
  if (choose !== undefined) return moveClips(order.subjects, choose);
  if (!then) return correct(action, order);
  const reply = await send(action, order);
  if (!reply) return;
  sessionStorage.setItem("said", reply.said);
  location.replace(then);
});

document.addEventListener("submit", (event) => {
  const { send: action, subjects, ask } = event.target.dataset;
  if (!action && !ask) return;
  event.preventDefault();
  const fields = Object.fromEntries(new FormData(event.target));
  if (ask) openSheet(address(ask, fields));
  else correct(action, { subjects: JSON.parse(subjects), ...fields });
});

document.addEventListener("change", async ({ target }) => {
  if (!target.dataset.upload || !target.files.length) return;
  await correct(target.dataset.upload, target.files[0]);
  target.value = "";
});

onClick("[data-rename]", (button) => {
  const form = $("form", button.parentElement);
  const field = $("input", form);
  const close = () => {
    form.hidden = true;
    form.reset();
  };
  form.hidden = false;
  field.focus();
  field.select();
  field.onblur = () => document.hasFocus() && close();
  field.onkeydown = (event) => {
    if (event.key !== "Escape") return;
    close();
    button.focus();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const order = { subjects: [JSON.parse(button.parentElement.dataset.subject)], name: field.value };
    close();
    button.focus();
    correct("name", order);
  };
});
