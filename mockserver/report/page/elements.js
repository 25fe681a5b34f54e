// Building blocks. Strings always become text nodes.

const SVG = "http://www.w3.org/2000/svg";

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child) element.append(child);
  return element;
}

// h("p.note", {id: "x"}, "text", child); the attributes are optional, and empty children are skipped.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  return fill(element, attributes, children);
}

const svg = (tag, attributes, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);
const button = (classes, text, onclick) => h(`button.${classes}`, { type: "button", onclick }, text);
const number = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const dollars = (amount) => `$${amount.toFixed(amount && amount < 1 ? 4 : 2)}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

// Sentences put names in backticks.
const sentence = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

// A disclosure whose content is built when it is first opened.
function onDemand(classes, summary, build) {
  const details = h(`details.${classes}`, h("summary", summary));
  details.addEventListener("toggle", () => fill(details, {}, [build()]), { once: true });
  return details;
}

function reveal(element) {
  element.tabIndex = -1;
  element.scrollIntoView({ block: "center" });
  element.focus({ preventScroll: true });
}
