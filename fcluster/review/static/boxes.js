// The boxes over the video. Each is a button that opens its clip.
import { $, address, complain, request } from "./page.js";

export class Boxes {
  #windows = new Map();
  #buttons = new Map();
  #timeS = 0;

  constructor(settings) {
    this.settings = settings;
  }

  // After a correction, the names are read again.
  reload() {
    this.#windows = new Map();
    this.draw(this.#timeS);
  }

  draw(timeS) {
    this.#timeS = timeS;
    const window = Math.max(0, Math.floor(timeS / this.settings.windowS));
    const clips = this.#clips(window);
    this.#clips(window + 1);
    const showing = new Map();
    for (const clip of clips.filter(({ timesS, endS }) => timesS[0] <= timeS && timeS < endS)) {
      const button = this.#buttons.get(clip.id) ?? this.#add(clip.id);
      this.#place(button, clip, clip.boxes[clip.timesS.findLastIndex((at) => at <= timeS)]);
      showing.set(clip.id, button);
    }
    for (const [id, button] of this.#buttons) if (!showing.has(id)) button.remove();
    this.#buttons = showing;
  }

  // A window that is still on its way has no clips.
  #clips(window) {
    const windows = this.#windows;
    if (!windows.has(window)) {
      windows.set(window, []);
      request(address("/boxes", { episode: this.settings.episode, window }))
        .then(async (response) => {
          windows.set(window, await response.json());
          this.draw(this.#timeS);
        })
        .catch(complain);
    }
    return windows.get(window);
  }

  #add(id) {
    const button = document.createElement("button");
    button.dataset.sheet = address("/clip", { id });
    button.append(document.createElement("bdi"));
    $("#boxes").append(button);
    return button;
  }

  #place(button, clip, [x1, y1, x2, y2]) {
    const [width, height] = this.settings.size;
    const percent = (part, whole) => `${(100 * part) / whole}%`;
    Object.assign(button.style, {
      left: percent(x1, width),
      top: percent(y1, height),
      width: percent(x2 - x1, width),
      height: percent(y2 - y1, height),
    });
    button.className = `box ${clip.colour}`;
    button.classList.toggle("marked", clip.id === this.settings.clip);
    button.classList.toggle("low", y2 > 0.9 * height);
    if (button.textContent !== clip.label) button.firstChild.textContent = clip.label;
  }
}
