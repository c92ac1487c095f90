"use strict";
// Turns the selected people and tubes into commands. The page itself changes nothing.
const tubes = new Set();
const people = new Set();
const nameField = document.getElementById("name");

// In single quotes a POSIX shell reads every character as text.
const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
const counted = (set, one, many) => (set.size ? [`${set.size} ${set.size === 1 ? one : many}`] : []);

function commands() {
  const command = (verb, ...words) => ["fcluster", verb, document.body.dataset.where, ...words].join(" ");
  const [person] = people;
  if (tubes.size) return people.size > 1 ? [] : [command("move", ...tubes, "--to", person ?? "new")];
  if (people.size > 1) return [command("merge", ...people)];
  if (!person) return [];
  const name = nameField.value.trim();
  return [...(name ? [command("name", "--", person, quoted(name))] : []), command("hide", person)];
}

function commandLine(text) {
  const line = Object.assign(document.createElement("div"), { className: "line" });
  const code = Object.assign(document.createElement("code"), { textContent: text });
  const copy = Object.assign(document.createElement("button"), { textContent: "Copy" });
  copy.addEventListener("click", async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  });
  line.append(code, copy);
  return line;
}

// What a button stands for, as pairs of a selection and an id.
function selectedBy(button) {
  const { tube, person, pair, doubt } = button.dataset;
  if (tube || person) return [tube ? [tubes, tube] : [people, person]];
  return (pair ?? doubt).trim().split(" ").map((id, place) => [doubt && place === 0 ? tubes : people, id]);
}

function show() {
  for (const button of document.querySelectorAll("[aria-pressed]")) {
    const pressed = selectedBy(button).every(([set, id]) => set.has(id));
    button.setAttribute("aria-pressed", pressed);
  }
  const selected = [...counted(tubes, "tube", "tubes"), ...counted(people, "person", "people")].join(" and ");
  const hint = tubes.size && people.size > 1 ? ": tubes move to one person" : "";
  document.getElementById("commands").hidden = !selected;
  document.getElementById("selected").textContent = selected + hint;
  document.getElementById("naming").hidden = tubes.size > 0 || people.size !== 1;
  document.getElementById("lines").replaceChildren(...commands().map(commandLine));
}

function clear() {
  tubes.clear();
  people.clear();
}

document.querySelector("main").addEventListener("click", (event) => {
  const button = event.target.closest("[aria-pressed]");
  if (!button) return;
  if (button.classList.contains("pair")) clear();
  for (const [set, id] of selectedBy(button)) if (!set.delete(id)) set.add(id);
  nameField.value = document.querySelector(`[data-person="${[...people][0]}"]`)?.dataset.name ?? "";
  show();
});
nameField.addEventListener("input", show);
document.getElementById("clear").addEventListener("click", () => {
  clear();
  show();
});
