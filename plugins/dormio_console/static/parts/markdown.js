// Markdown is split into tokens, and each token becomes an element. No string is ever parsed as HTML.
import { h, html, useMemo } from "../lib/preact.js";
import { Lexer } from "../vendor/marked/marked.esm.js";

// Past these the text is shown as it was written: the tokenizer's time grows with their square.
const MAX_LENGTH = 100_000;
const MAX_MARKS = 1000;
const MAX_DEPTH = 24;
const MAX_CELLS = 20_000;
const LONG_RUNS = [/\s{500}/, /^(?:[ \t]*(?:[-+*>]|\d+[.)]) ){24}/m, /^(?:[^|\n]*\|){64}/m];
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };
const WRAPPERS = { paragraph: "p", blockquote: "blockquote", strong: "strong", em: "em", del: "del" };

export function Markdown({ text }) {
  return useMemo(() => {
    const tokens = tokenize(text);
    return html`<div class=${tokens ? "prose" : "text"} dir="auto">${tokens ? draw(tokens, 0) : text}</div>`;
  }, [text]);
}

function tokenize(text) {
  const crowded = (block) => block.match(/[*_~[>]/g)?.length > MAX_MARKS;
  if (text.length > MAX_LENGTH || LONG_RUNS.some((run) => run.test(text))) return null;
  if (text.split(/\n\s*\n/).some(crowded)) return null;
  try {
    return Lexer.lex(text, { gfm: true, breaks: true });
  } catch {
    return null;
  }
}

const draw = (tokens, depth) => tokens.map((token) => (depth > MAX_DEPTH ? token.raw : element(token, depth + 1)));

function element(token, depth) {
  const inner = (parent = token) => draw(parent.tokens, depth);
  if (token.type in WRAPPERS) return h(WRAPPERS[token.type], null, inner());
  switch (token.type) {
    case "text":
      return token.tokens ? inner() : token.text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (_, name) => ENTITIES[name]);
    case "escape":
      return token.text;
    case "heading":
      return h(`h${Math.min(token.depth + 2, 6)}`, null, inner());
    case "code":
      return html`<pre tabindex="0"><code>${token.text}</code></pre>`;
    case "codespan":
      return html`<code>${token.text}</code>`;
    case "list": {
      const items = token.items.map((item) => html`<li>${inner(item)}</li>`);
      return token.ordered ? html`<ol start=${token.start}>${items}</ol>` : html`<ul>${items}</ul>`;
    }
    case "checkbox":
      return html`<input type="checkbox" disabled checked=${token.checked} aria-label="Done" />`;
    case "table": {
      if (token.header.length * token.rows.length > MAX_CELLS) return html`<p class="text">${token.raw}</p>`;
      const row = (cells, tag) => h("tr", null, cells.map((cell) => h(tag, { class: cell.align }, inner(cell))));
      const body = token.rows.map((cells) => row(cells, "td"));
      return html`<table><thead>${row(token.header, "th")}</thead><tbody>${body}</tbody></table>`;
    }
    case "link":
      return anchor(token, inner());
    case "image":
      // Loading it would tell its host that this text was read, and whatever its address spells out.
      return anchor(token, `Image: ${token.text || token.href}`);
    case "br":
    case "hr":
      return h(token.type);
    case "space":
    case "def":
      return null;
    default:
      return token.block ? html`<p class="text">${token.raw}</p>` : token.raw;
  }
}

function anchor({ href, raw }, content) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return raw;
  return html`<a href=${href} title=${href} target="_blank" rel="noopener noreferrer">${content}</a>`;
}
