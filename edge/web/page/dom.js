// Builds elements. Text only ever becomes a text node, so a label cannot become markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
export const percent = (fraction) => `${100 * fraction}%`;

export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

// A button that submits no form.
export function button(className, ...children) {
  return Object.assign(el("button", className, ...children), { type: "button" });
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A drawing whose coordinates are fractions of its parent. Screen readers pass over it.
export function sheet(...children) {
  return svg("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" }, ...children);
}

// A message, with what stands in `backticks` as code.
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", "", part) : part));

// Replaces an element's children, but leaves those alone that do not differ, so that their text can be selected.
export function fill(element, ...children) {
  const old = [...element.childNodes];
  const fresh = [...el("div", "", ...children).childNodes];
  fresh.forEach((node, index) => {
    if (!old[index]) element.append(node);
    else if (!old[index].isEqualNode(node)) old[index].replaceWith(node);
  });
  old.slice(fresh.length).forEach((node) => node.remove());
}

// Gives an element a text, and hides it while it has none.
export function showText(element, text) {
  element.textContent = text || "";
  element.hidden = !text;
}

// Gives a menu its `choices`, each a pair of a value and a text. An open menu stays open if they are the same.
export function offer(select, choices, chosen) {
  fill(select, ...choices.map(([value, text]) => new Option(text, value)));
  if (select.value !== chosen) select.value = chosen;
}

// Makes the children of `parent` these elements, moving as few as it can.
export function arrange(parent, elements) {
  [...parent.children].filter((child) => !elements.includes(child)).forEach((child) => child.remove());
  elements.forEach((element, index) => {
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] || null);
  });
}
