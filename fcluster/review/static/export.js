// Asking for an export, and saving it.
import "./app.js";
import { $, address, onClick, request, toast } from "./page.js";

function lacking(needs, choice) {
  if (needs === "episode" && choice.getAll("episode").length !== 1) return "Choose one episode.";
  if (needs === "people" && !choice.has("person") && !choice.has("named_only")) return "Choose whose cut it is.";
  return null;
}

function fileName(response) {
  const [, encoded, plain] = response.headers.get("Content-Disposition").match(/filename\*=utf-8''(.*)|filename="(.*)"/);
  return plain ?? decodeURIComponent(encoded);
}

onClick("[data-format]", async (button, event) => {
  if (event.detail > 1) return;
  const { format, by, needs } = button.dataset;
  const choice = new FormData($("#choice"));
  const problem = lacking(needs, choice);
  if (problem) throw new Error(problem);
  if (needs === "people" && !$("#rules").reportValidity()) return;
  const rules = needs === "people" ? new FormData($("#rules")) : [];
  const query = new URLSearchParams([...choice, ...rules, ...(by ? [["by", by]] : [])]);
  const label = button.textContent;
  Object.assign(button, { disabled: true, textContent: "Working…" });
  try {
    const response = await request(`${address("/download", { format })}&${query}`);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: fileName(response) }).click();
    URL.revokeObjectURL(href);
    toast(`Saved ${fileName(response)}.`);
  } finally {
    Object.assign(button, { disabled: false, textContent: label });
  }
});
$("#rules").addEventListener("submit", (event) => event.preventDefault());
