// hx-swap="morph": changes only what differs, so that focus, selection and scrolling stay.
"use strict";

function holdsSelection(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

const keyOf = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;

function isLeftAlone(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return holdsSelection(node);
  // Output scrolls as a whole, so a selection in it holds all of it still.
  return node.matches("[data-keep]") || (node.matches(".log") && holdsSelection(node));
}

function morph(shown, wanted) {
  if (shown.isEqualNode(wanted) || isLeftAlone(shown)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of shown.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
  morphChildren(shown, [...wanted.childNodes]);
}

function morphChildren(parent, wantedChildren) {
  // A child is matched by its id, or else with the next one of its kind.
  const spare = new Map([...parent.childNodes].map((child) => [keyOf(child), []]));
  for (const child of parent.childNodes) spare.get(keyOf(child)).push(child);
  const children = wantedChildren.map((wanted) => {
    const shown = spare.get(keyOf(wanted))?.shift();
    if (shown) morph(shown, wanted);
    return shown ?? wanted;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();

  // Moving a node drops its selection and its focus, so the others move around that one.
  const isInUse = (node) => holdsSelection(node) || node.contains(document.activeElement);
  let cursor = parent.firstChild;
  const isAhead = (node) =>
    node.parentNode === parent &&
    cursor?.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
  for (const child of children) {
    if (child === cursor) cursor = cursor.nextSibling;
    else if (isAhead(child) && isInUse(child)) cursor = child.nextSibling;
    else parent.insertBefore(child, cursor);
  }
}

htmx.defineExtension("morph", {
  handleSwap(style, target, fragment) {
    if (style !== "morph") return false;
    morph(target, fragment.firstElementChild);
    return [target];
  },
});
