// Small helpers. Text reaches the page only as text nodes, never as markup.

const $ = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** The page's text colour, for what is drawn without the style sheet. */
const INK = getComputedStyle(document.documentElement).getPropertyValue("--ink").trim();

function swatch(colour) {
  return element("span", { className: "swatch", style: `background: ${colour}` });
}

/** Fills a select from [value, text] pairs, and hides it if it leaves no choice. */
function offer(select, choices, value) {
  select.replaceChildren(...choices.map(([key, text]) => new Option(text, key)));
  select.value = value;
  select.title = select.selectedOptions[0]?.text ?? "";
  select.hidden = choices.length < 2;
}

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const range = (length) => Array.from({ length }, (_, index) => index);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

function format(value, digits = 4) {
  if (value === null || Number.isNaN(value)) return "–";
  if (typeof value !== "number") return String(value);
  if (Number.isInteger(value) && Math.abs(value) < 1e12) return String(value);
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e12) return value.toExponential(2);
  return size >= 10 ** (digits - 1) ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
}

/** Calls `draw` once, when `node` comes near the window, so that a long report opens at once. */
function whenNear(node, draw) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      draw();
    },
    { rootMargin: "600px" },
  );
  observer.observe(node);
}
