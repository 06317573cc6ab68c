// The images in a message or a result. An <img> cannot send the token, so the page fetches each.

import { getBlob, threadPath } from "./api.js";
import { el, fill, whenSeen } from "./dom.js";
import { button } from "./widgets.js";

export function images(thread, message) {
  const draw = (image) => thumbnail(thread, image);
  return message?.images?.length > 0 && el("div.images", message.images.map(draw));
}

/** It has its height before it loads, and loads when it is first in sight. A click enlarges it. */
function thumbnail(thread, { id, mediaType, size }) {
  const alt = `An image (${mediaType}, ${Math.ceil(size / 1000)} kB)`;
  const toggle = () => (node.ariaExpanded = String(node.ariaExpanded !== "true"));
  const node = button(alt, toggle, "button.image");
  node.ariaExpanded = "false";

  whenSeen(node, async () => {
    try {
      const blob = await getBlob(`${threadPath(thread)}/images/${encodeURIComponent(id)}`);
      fill(node, el("img", { src: await dataUrl(blob), alt }));
    } catch (error) {
      fill(node, `${alt} cannot be shown. ${error.message}`);
    }
  });
  return node;
}

// Unlike an object URL, it is freed with its element.
function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}
