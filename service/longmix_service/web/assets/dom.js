// Text reaches the page only as text nodes, so a column's name or a cell is never markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const button = (label, onclick, className = "") => element("button", { type: "button", className, onclick }, label);

/** Fill a box, which is hidden while it has nothing to say. */
export function say(box, ...children) {
  box.replaceChildren(...children);
  box.hidden = !children.length;
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Returns a function that starts a task's turn: it aborts the turn before, so that a late reply changes nothing. */
export function turns() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
