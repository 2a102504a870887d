// Builds the page. A string only ever becomes a text node, so users' text cannot become markup.

const handlersOf = new WeakMap();

/** An element, as in h("a.button", { href }, "Open"). Children that are null or false are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) handlers[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "class") classes.push(value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.className = classes.join(" ");
  setHandlers(element, handlers);
  element.append(...nodes(children));
  return element;
}

/** Users' text, kept from turning the direction of the words around it. */
export const own = (text) => h("bdi", String(text));

/**
 * Gives the parent these children, reusing those that it has, so that a live update keeps the
 * focus, the selection and a click in progress. A child with data-key keeps its own element.
 */
export function update(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, nodes(children));
  if (focused?.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));
}

function setHandlers(element, handlers) {
  for (const name in handlersOf.get(element)) element[name] = null;
  handlersOf.set(element, handlers);
  Object.assign(element, handlers);
}

function patchChildren(parent, wanted) {
  const identity = (node) => `${node.nodeName} ${node.dataset?.key}`;
  const unused = [...parent.childNodes];
  const kept = wanted.map((node) => {
    const place = unused.findIndex((old) => identity(old) === identity(node));
    return place < 0 ? node : patch(unused.splice(place, 1)[0], node);
  });
  for (const node of unused) node.remove();
  kept.forEach((node, place) => {
    const present = parent.childNodes[place] ?? null;
    if (present !== node) parent.insertBefore(node, present);
  });
}

function patch(old, fresh) {
  if (old === fresh) return old;
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // The reader opens a disclosure, and an image hides itself when it fails.
    const isOwnState = name === "open" || (name === "hidden" && old.tagName === "IMG");
    if (value === old.getAttribute(name) || isOwnState) continue;
    // The content security policy forbids writing the style attribute itself.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  setHandlers(old, handlersOf.get(fresh));
  patchChildren(old, [...fresh.childNodes]);
  return old;
}
