// Building parts of a page, and bringing the page up to date with them.

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);

/**
 * A child that is false, null or empty is left out. A string becomes a text node, so nothing that a
 * rig sends is ever read as HTML.
 * @type {(tag: string, className: string, ...children: unknown[]) => HTMLElement}
 */
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children.filter(Boolean));
  return element;
}

/** @type {(className: string, text: unknown) => unknown} */
const span = (className, text) => text && make("span", className, text);

/** @type {(...children: unknown[]) => HTMLElement} */
const note = (...children) => make("p", "dim", ...children);

/**
 * A line of short facts. Each is an element, so that one can change while another stays selected.
 * @type {(...texts: unknown[]) => HTMLElement}
 */
const facts = (...texts) => make("p", "dim facts", ...texts.map((text) => span("", text)));

/**
 * Names an element, so that `update` knows it again when it has moved in its list.
 * @type {(key: string, element: HTMLElement) => HTMLElement}
 */
function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

/**
 * Pairs each node with what tells it from its siblings: its key, or else its kind, and how many
 * like it came before.
 * @type {(nodes: Node[]) => Map<string, Node>}
 */
function identify(nodes) {
  const counts = new Map();
  const identified = new Map();
  for (const node of nodes) {
    const name = `${node.nodeName} ${node.dataset?.key ?? ""}`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    identified.set(`${counts.get(name)} ${name}`, node);
  }
  return identified;
}

/**
 * Makes an element's children like these, and touches only what differs. Replacing them would lose
 * the reader's selection, the focus, and which entries are open.
 * @type {(parent: HTMLElement, ...children: unknown[]) => void}
 */
function update(parent, ...children) {
  const asNode = (child) => (child instanceof Node ? child : new Text(child));
  const wanted = identify(children.filter(Boolean).map(asNode));
  const present = identify([...parent.childNodes]);
  for (const [identity, node] of present) {
    if (!wanted.has(identity)) node.remove();
  }
  let place = parent.firstChild;
  for (const [identity, model] of wanted) {
    const node = present.get(identity) ?? model;
    if (node !== model) copyDifferences(model, node);
    // Moving a node ends a selection in it. So that one stays, and the others move around it.
    if (node === place || node.contains(getSelection().anchorNode)) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @type {(model: any, node: any) => void} */
function copyDifferences(model, node) {
  if (node instanceof Text) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  if (node.className !== model.className) node.className = model.className;
  update(node, ...model.childNodes);
}
