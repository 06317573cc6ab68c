// Markdown as elements. They are built from the parser's tokens, so no text is ever read as HTML.

import { el } from "./dom.js";
import { visible } from "./format.js";
import MarkdownIt from "./markdown-it.js";

const SAFE_LINK = /^(https?:\/\/|mailto:)/i;

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true });
parser.validateLink = (address) => SAFE_LINK.test(address); // Any other link stays as it was typed.

export function markdown(text) {
  return build(el("div.markdown"), parser.parse(text, {}));
}

/** Tokens come as a flat list, in which each opens an element, closes one, or is a leaf. */
function build(root, tokens) {
  const open = [root];
  for (const token of tokens) {
    if (token.hidden) continue; // The paragraphs of a tight list.
    if (token.nesting === 1) open.push(open.at(-1).appendChild(container(token)));
    else if (token.nesting === -1) open.pop();
    else if (token.type === "inline") build(open.at(-1), token.children);
    else open.at(-1).append(leaf(token));
  }
  return root;
}

function container(token) {
  switch (token.tag) {
    case "a":
      return link(token.attrGet("href"));
    case "ol":
      return el("ol", { start: token.attrGet("start") });
    case "th":
    case "td":
      return el(token.tag, { "data-align": token.attrGet("style")?.split(":")[1] });
    case "h1":
    case "h2":
      return el("h3"); // The first two levels are the page's own.
    default:
      return el(token.tag);
  }
}

function leaf(token) {
  switch (token.type) {
    case "fence":
    case "code_block":
      return el("pre", visible(token.content.replace(/\n$/, "")));
    case "code_inline":
      return el("code", visible(token.content));
    case "softbreak":
    case "hardbreak":
    case "hr":
      return el(token.tag);
    case "image":
      // Fetching it would send its address, and whatever a model has put in that, to another site.
      return link(token.attrGet("src"), `Image: ${visible(token.content) || "no description"}`);
    default:
      return visible(token.content);
  }
}

function link(href, text) {
  return el("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, text);
}
