import { h, own } from "../core/dom.js";
import { content, image, imageOf } from "../parts/content.js";
import { hueOf, proposals } from "./inputs.js";

// A project's boxes may have any unit. They are drawn in pixels, unless data.box_unit names another.
const WHOLE_IMAGE = { percent: [100, 100], fraction: [1, 1] };

function draw(value, task, labels) {
  if (!imageOf(task)) return {};
  const boxes = value.map(({ label }) => h("span.box", { class: hueOf(label, labels) }, h("small", own(label ?? ""))));
  const picture = image(task, ({ target }) => {
    const share = (length, whole) => `${(100 * length) / whole}%`;
    const [across, down] = WHOLE_IMAGE[task.data.box_unit] ?? [target.naturalWidth, target.naturalHeight];
    value.forEach(({ x, y, width, height }, place) => {
      Object.assign(boxes[place].style, { left: share(x, across), top: share(y, down), width: share(width, across), height: share(height, down) });
    });
    picture.append(...boxes);
  });
  return { image: picture };
}

export const boxes = {
  name: "boxes",
  title: "Boxes in an image",
  about: "Workers draw and label boxes around things.",
  list: "labels",
  show: ({ value }) => `${value.length} ${value.length === 1 ? "box" : "boxes"}`,
  draw,
  input: ({ request, labels, submit }) =>
    proposals(request, (value) => imageOf(request) && content(request, draw(value, request, labels)), submit),
};
