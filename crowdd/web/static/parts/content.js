// A task's text and media. Media come only from http(s) addresses, and images from data:image too.

import { h, own } from "../core/dom.js";
import { facts } from "./figures.js";
import { notice } from "./states.js";

const IMAGE_ENDING = /\.(avif|gif|jpe?g|png|svg|webp)([?#]|$)/i;

const matching = (pattern, value) =>
  typeof value === "string" && pattern.test(value) ? value : null;
const webAddress = (value) => matching(/^https?:\/\//i, value);

// A file has no data, so there an image's address is the task's text or its name.
export const imageOf = ({ task, text, data }) =>
  matching(/^(https?:\/\/|data:image\/)/i, data?.image) ??
  matching(IMAGE_ENDING, webAddress(data?.url)) ??
  [text, task].find((value) => matching(IMAGE_ENDING, matching(/^\S+$/, webAddress(value))));

export const textOf = ({ text, data }) =>
  text ?? (typeof data?.text === "string" ? data.text : null);

export const thumbnail = (task) =>
  imageOf(task) && h("img.thumbnail", { src: imageOf(task), alt: "", loading: "lazy" });

export function image(task, onload) {
  // The notice is a sibling, and the style sheet shows it once the image has failed.
  const onerror = ({ target }) => (target.hidden = true);
  return h(
    "div.picture",
    { "data-key": imageOf(task) },
    h("img", { src: imageOf(task), alt: "The task's image", onload, onerror }),
    notice("warn", "The task's image could not be loaded."),
  );
}

/** All that a task came with. A kind that draws over the text or the image gives its own. */
export function content(task, drawn = {}) {
  const data = task.data ?? {};
  const [text, picture] = [textOf(task), imageOf(task)];
  const [audio, video] = [webAddress(data.audio), webAddress(data.video)];
  const rest = Object.entries(data).filter(
    ([name, value]) =>
      name !== "box_unit" && (value == null || ![text, picture, audio, video].includes(value)),
  );
  const parts = [
    picture && (drawn.image ?? image(task)),
    audio && h("audio", { src: audio, controls: true }),
    video && h("video", { src: video, controls: true }),
    text && text !== picture && h("p.passage", { dir: "auto" }, drawn.text ?? text),
    rest.length > 0 && facts(rest.map(([name, value]) => [own(name), field(value)])),
  ].filter(Boolean);
  return parts.length ? h("div.content", parts) : null;
}

function field(value) {
  if (webAddress(value)) return h("a", { href: value, target: "_blank", rel: "noreferrer" }, value);
  return own(typeof value === "string" ? value : JSON.stringify(value));
}
