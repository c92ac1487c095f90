// What every page has: shortcuts, filters, local times and pictures that fail.
import "./corrections.js";
import { $, $$, complain, isShortcut, refresh, toast } from "./page.js";

const FILTER_PAUSE_MS = 150;

if (location.hash.startsWith("#secret=")) history.replaceState(null, "", location.href.split("#")[0]);

if (sessionStorage.said) toast(sessionStorage.said);
sessionStorage.removeItem("said");

document.addEventListener("keydown", (event) => {
  if (!isShortcut(event) || event.repeat) return;
  const key = event.key.toLowerCase();
  const buttons = key === "u" ? $$("#toast.shown button") : $$("[data-key]").filter((b) => b.dataset.key === key);
  const button = buttons.find((candidate) => candidate.offsetParent);
  if (!button) return;
  event.preventDefault();
  button.click();
});

const filter = $("form[data-filter]");
let filterTimer;
filter?.addEventListener("submit", (event) => event.preventDefault());
filter?.addEventListener("input", (event) => {
  if (!event.target.name) return;
  const url = new URL(location);
  url.searchParams.set(event.target.name, event.target.value);
  url.searchParams.delete("page");
  history.replaceState(null, "", url);
  clearTimeout(filterTimer);
  filterTimer = setTimeout(() => refresh().catch(complain), FILTER_PAUSE_MS);
});

function localise() {
  const style = { dateStyle: "medium", timeStyle: "short" };
  for (const time of $$("time")) time.textContent = new Date(time.dateTime).toLocaleString([], style);
}
localise();
document.addEventListener("refreshed", localise);

const markFailed = (image) => image.classList.add("failed");
document.addEventListener("error", (event) => event.target.matches?.("img") && markFailed(event.target), true);
$$("img").filter((image) => image.complete && !image.naturalWidth).forEach(markFailed);
