// The player's controls and lanes. Times are the episode's own, which start at its first frame.
// Only the clock that is shown adds `offsetS`, to agree with other players.
import "./app.js";
import { Boxes } from "./boxes.js";
import { $, address, isShortcut, onClick, request } from "./page.js";
import { playSegments } from "./segments.js";

const STEP_S = 5;
const SNAP_PX = 8;
const settings = JSON.parse($("#player").dataset.settings);
const { episode, durationS, offsetS, rate, size } = settings;
const video = $("video");
const boxes = new Boxes(settings);
let originS = 0;
let wantedS = settings.startS;

const hasVideo = () => video.readyState > 0;
const now = () => (hasVideo() ? video.currentTime - originS : wantedS);

// The middle of a frame: at its very start, rounding decides which of two is shown.
function seek(timeS) {
  wantedS = (Math.floor(Math.min(Math.max(0, timeS), durationS - 0.5 / rate) * rate) + 0.5) / rate;
  if (hasVideo()) video.currentTime = wantedS + originS;
  show();
}

function clock(timeS) {
  const text = new Date(1000 * Math.max(0, timeS)).toISOString().slice(11, 21);
  return text.replace(/^(00:0|00:|0)/, "");
}

function show() {
  const timeS = now();
  boxes.draw(timeS);
  $("#position").value = timeS;
  $("#position").ariaValueText = $("#time").textContent = clock(timeS + offsetS);
  $("main").style.setProperty("--now", `${(100 * timeS) / durationS}%`);
}

function follow() {
  show();
  if (!video.paused) requestAnimationFrame(follow);
}

function toggle() {
  if (video.paused) video.play().catch(() => {});
  else video.pause();
}

async function start() {
  const source = await (await request(address("/source", { episode }))).json();
  if (source.playsAsItIs) {
    originS = source.originS;
    video.addEventListener("loadedmetadata", () => seek(wantedS), { once: true });
    video.src = address("/video", { episode });
    // If this browser cannot play it after all, it is transcoded like any other.
    await new Promise((resolve) => video.addEventListener("error", resolve, { once: true }));
    wantedS = now();
    originS = 0;
  }
  await playSegments(video, settings, wantedS);
}

$("#stage").style.setProperty("--shape", size[0] / size[1]);
video.addEventListener("play", follow);
video.addEventListener("seeked", show);
for (const name of ["play", "pause"]) {
  video.addEventListener(name, () => ($("#play").textContent = video.paused ? "Play" : "Pause"));
}
$("#position").addEventListener("input", (event) => seek(Number(event.target.value)));
onClick("#play, video", toggle);
onClick("#mute", (button) => {
  video.muted = !video.muted;
  button.textContent = video.muted ? "Unmute" : "Mute";
});
// A box that moves would slip from under the pointer before the click ends.
for (const name of ["pointerdown", "click"]) $("#boxes").addEventListener(name, () => video.pause());

onClick("[data-middles]", (lane, event) => {
  const middles = JSON.parse(lane.dataset.middles);
  if (!event.detail) return seek(middles.find((at) => at > now() + 1 / rate) ?? middles[0]);
  const { left, width } = lane.getBoundingClientRect();
  const clickedS = ((event.x - left) / width) * durationS;
  const [nearest] = middles.sort((a, b) => Math.abs(a - clickedS) - Math.abs(b - clickedS));
  return seek(Math.abs(nearest - clickedS) <= (SNAP_PX / width) * durationS ? nearest : clickedS);
});

onClick("[data-start]", (scene) => {
  seek(Number(scene.dataset.start) + 0.5 / rate);
  scrollTo({ top: 0 });
  video.play().catch(() => {});
});

document.addEventListener("keydown", (event) => {
  if (!isShortcut(event)) return;
  const step = { ArrowLeft: -STEP_S, ArrowRight: STEP_S, ",": -1 / rate, ".": 1 / rate }[event.key];
  if (step) seek(now() + step);
  else if (event.key === " " && !event.target.matches("button")) toggle();
  else return;
  event.preventDefault();
});
document.addEventListener("refreshed", () => boxes.reload());

seek(wantedS);
start().catch((error) => {
  $("#trouble p").textContent = error.message;
  $("#trouble").hidden = false;
  $("#play").disabled = true;
});
