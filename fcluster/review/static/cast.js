// Search by a photograph, chosen or dropped anywhere on the page.
import "./app.js";
import { openSheet } from "./dialogs.js";
import { $, address, toast } from "./page.js";

const field = $("#photograph");

function search(file) {
  const limitMb = Number(field.dataset.limitMb);
  if (file.size > limitMb * 1e6) return toast(`That is over the limit of ${limitMb} MB.`, { isBad: true });
  const headers = { "Content-Type": "application/octet-stream" };
  return openSheet(address("/search"), { method: "POST", headers, body: file });
}

field.addEventListener("change", () => {
  if (field.files.length) search(field.files[0]);
  field.value = "";
});
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", name === "dragover");
    if (name === "drop") search(event.dataTransfer.files[0]);
  });
}
