import { h, own } from "../core/dom.js";
import { content, image, imageOf } from "../parts/content.js";
import { hueOf, proposals } from "./inputs.js";

// A project's boxes may have any unit. They are drawn in pixels, unless data.box_unit names another.
const WHOLE_IMAGE = { percent: [100, 100], fraction: [1, 1] };
// An image's size is known only once it has loaded, and a live update draws the boxes again.
let loaded = {};

function draw(value, task, labels) {
  const address = imageOf(task);
  if (!address) return {};
  function addBoxes() {
    const [across, down] = WHOLE_IMAGE[task.data.box_unit] ?? loaded.size;
    const share = (length, whole) => `${(100 * length) / whole}%`;
    for (const { x, y, width, height, label } of value) {
      const style = {
        left: share(x, across),
        top: share(y, down),
        width: share(width, across),
        height: share(height, down),
      };
      picture.append(h("span.box", { class: hueOf(label, labels), style }, h("small", own(label))));
    }
  }
  const picture = image(task, ({ target }) => {
    loaded = { address, size: [target.naturalWidth, target.naturalHeight] };
    if (!picture.querySelector(".box")) addBoxes();
  });
  if (loaded.address === address) addBoxes();
  return { image: picture };
}

export const boxes = {
  name: "boxes",
  title: "Boxes in an image",
  about: "Workers draw and label boxes around things.",
  list: "labels",
  isOffByShare: true,
  show: ({ value }) => `${value.length} ${value.length === 1 ? "box" : "boxes"}`,
  draw,
  input: ({ request, labels, submit }) =>
    proposals(
      request,
      (value) => imageOf(request) && content(request, draw(value, request, labels)),
      submit,
    ),
};
