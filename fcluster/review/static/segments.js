// Feeds a video element with transcoded segments, a few ahead of where it is.
import { address, request } from "./page.js";

const AHEAD = 3;
const KEPT_S = 60;
const once = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

// Runs until a segment cannot be had, and then throws.
export async function playSegments(video, { episode, durationS, segmentS, segments, mediaType }, startS) {
  const source = new (window.MediaSource ?? window.ManagedMediaSource)();
  video.src = URL.createObjectURL(source);
  await once(source, "sourceopen");
  source.duration = durationS;
  video.currentTime = startS;
  const buffer = source.addSourceBuffer(mediaType);
  const position = () => (video.readyState ? video.currentTime : startS);

  const has = (number) => {
    const middle = (number * segmentS + Math.min(durationS, (number + 1) * segmentS)) / 2;
    const ranges = Array.from({ length: buffer.buffered.length }, (_, n) => n);
    return ranges.some((n) => buffer.buffered.start(n) <= middle && middle < buffer.buffered.end(n));
  };
  const drop = async (from, to) => {
    if (from >= to) return;
    buffer.remove(from, to);
    await once(buffer, "updateend");
  };

  let wake;
  for (const name of ["timeupdate", "seeking"]) video.addEventListener(name, () => wake?.());
  for (;;) {
    const first = Math.min(segments - 1, Math.floor(position() / segmentS));
    const wanted = Array.from({ length: Math.min(AHEAD, segments - first) }, (_, n) => first + n);
    const number = wanted.find((n) => !has(n));
    if (number === undefined) {
      if (wanted.at(-1) === segments - 1 && source.readyState === "open") source.endOfStream();
      await new Promise((resolve) => (wake = resolve));
      continue;
    }
    const data = await (await request(address("/segment", { episode, number }))).arrayBuffer();
    await drop(0, first * segmentS - KEPT_S);
    await drop(first * segmentS + KEPT_S, source.duration);
    buffer.timestampOffset = number * segmentS;
    buffer.appendBuffer(data);
    await once(buffer, "updateend");
    if (!has(number)) throw new Error("This browser cannot play the video.");
  }
}
