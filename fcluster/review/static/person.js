// Selecting a person's clips, and correcting them together.
import "./app.js";
import { correct, moveClips } from "./corrections.js";
import { choosePerson, openSheet } from "./dialogs.js";
import { $, $$, address, onClick } from "./page.js";

const boxes = () => $$(".clip input");
const selected = () => boxes().filter((box) => box.checked);
const person = () => JSON.parse($("#heading").dataset.person ?? "null");
let lastClicked;

function showSelection() {
  const count = selected().length;
  $("#selection").hidden = !count;
  $("#selection strong").textContent = count === 1 ? "1 clip" : `${count} clips`;
}

function select(some, isOn) {
  for (const box of some) box.checked = isOn;
  showSelection();
}

onClick(".clip input", (box, event) => {
  const all = boxes();
  const ends = [all.indexOf(lastClicked), all.indexOf(box)].sort((a, b) => a - b);
  select(event.shiftKey && ends[0] >= 0 ? all.slice(ends[0], ends[1] + 1) : [box], box.checked);
  lastClicked = box;
});
onClick("#select-all", () => select(boxes(), true));
onClick("#select-none", () => select(boxes(), false));

onClick("[data-selected]", async (button) => {
  const [action, chosen] = [button.dataset.selected, selected()];
  const place = boxes().indexOf(chosen[0]);
  const clips = chosen.map((box) => JSON.parse(box.value));
  const subjects = action === "reject" ? [...clips, person()] : clips;
  const reply = await (action === "move" ? moveClips(clips, person()?.id ?? "") : correct(action, { subjects }));
  if (!reply) return;
  select(boxes(), false);
  (boxes()[place] ?? boxes().at(-1))?.focus({ preventScroll: true });
});

onClick("#merge", async () => {
  const { id } = person();
  const other = await choosePerson("Who else is this?", { besides: id });
  if (other) await openSheet(address("/merge", { id, into: other.id }));
});

document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".clip input") || event.altKey || event.metaKey) return;
  const all = boxes();
  const columns = getComputedStyle($(".clips")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step) return;
  event.preventDefault();
  all[all.indexOf(event.target) + step]?.focus();
});
document.addEventListener("refreshed", showSelection);
showSelection();
