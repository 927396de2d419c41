// Changes only what differs, so that focus, selection and scrolling stay.
"use strict";

function holdsSelection(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

const keyOf = (node) => `${node.nodeName}#${node.dataset?.key ?? node.getAttribute?.("id") ?? ""}`;

function isLeftAlone(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return holdsSelection(node);
  // Output scrolls as a whole, so a selection in it holds all of it still.
  return node.matches("[data-keep]") || (node.matches(".log") && holdsSelection(node));
}

// `arrange(parent, children)` has the last word on which children a parent gets, and their order.
function morph(shown, wanted, arrange) {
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
  setChildren(shown, arrange(shown, matchChildren(shown, [...wanted.childNodes], arrange)));
}

// A child is matched by its key, or else with the next one of its kind.
function matchChildren(parent, wantedChildren, arrange) {
  const spare = new Map([...parent.childNodes].map((child) => [keyOf(child), []]));
  for (const child of parent.childNodes) spare.get(keyOf(child)).push(child);
  return wantedChildren.map((wanted) => {
    const shown = spare.get(keyOf(wanted))?.shift();
    if (shown) morph(shown, wanted, arrange);
    return shown ?? wanted;
  });
}

function setChildren(parent, children) {
  const staying = new Set(children);
  for (const child of [...parent.childNodes]) if (!staying.has(child)) child.remove();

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
