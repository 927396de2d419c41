// Keeps what is under the pointer, the finger or the focus in its place while the page changes.
//
// A list (data-list) that holds one of these keeps its rows and their order. Whatever else vanishes
// there leaves a gap of its size. What would still move is scrolled, or shifted, back. If something
// comes between the pointer and the focus, the pointer wins, since it could click the wrong thing.
"use strict";

// A finger does not hover, so it counts as near for this long after it has touched the page.
const FINGER_MS = 120_000;
const listChanged = document.getElementById("list-changed");
const gapFor = new WeakMap();
let pointer = null;
let isTouch = IS_TOUCH_SCREEN;
let touchedAt = Date.now();
// The button of the dialog that is open, or was last.
let dialogOpener = null;
let pressed = null;
const undoShifts = [];

// ---- What the reader is at

const isInPage = (element) => Boolean(element?.closest("#page")) && !element.closest("dialog");
const isFingerNear = () => isTouch && Date.now() - touchedAt < FINGER_MS;

function pointedAt() {
  if (isTouch && !isFingerNear()) return null;
  // The next tap may be anywhere near.
  const kinds = `${CONTROL}, .gap, [data-list] > *${isTouch ? ", main [id]" : ""}`;
  const around = (element) => (isInPage(element) ? element.closest(kinds) : null);
  const at = ({ x, y }) => around(document.elementFromPoint(x, y));
  if (isTouch) return (pointer && at(pointer)) ?? at({ x: innerWidth / 2, y: innerHeight / 2 });
  // A pointer that has not moved since the page was opened has sent no event.
  return pointer ? at(pointer) : around([...document.querySelectorAll(":hover")].at(-1));
}

// A button keeps the focus after a click, although the reader has moved on.
function focusedOn() {
  if (document.querySelector("dialog[open]")) return survivorOf(dialogOpener);
  const element = document.activeElement;
  const isLeftOver = element === pressed && !isTypedIn(element);
  return isInPage(element) && element.id !== "main" && !isLeftOver ? element : null;
}

function heldLists() {
  const anchors = [pointedAt(), focusedOn()];
  const isHeld = (list) => isFingerNear() || anchors.some((anchor) => list.contains(anchor));
  return [...document.querySelectorAll("[data-list]")].filter(isHeld);
}

// The element, or the gap that has taken its place.
function survivorOf(element) {
  while (element && !element.isConnected) element = gapFor.get(element) ?? element.parentElement;
  return element;
}

function takeFocus(element) {
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

// ---- Which children a parent gets

function gapOf(element, { width, height }) {
  if (element.matches(".gap")) return element;
  const gap = document.createElement(element.matches("tr, li") ? element.tagName : "span");
  if (element.matches("tr")) gap.insertCell().colSpan = element.cells.length;
  else gap.style.width = `${width}px`;
  gap.style.height = `${height}px`;
  gap.className = "gap";
  gap.dataset.key = "gap";
  gapFor.set(element, gap);
  return gap;
}

// It shows only some of the rows that there are.
const isWindow = (list) => list.dataset.list === "window";
const isListed = (node) => node.dataset?.unlisted === undefined;

function heldRows(list, wanted, leaveGap) {
  const [shown, fresh] = [[...list.children], wanted.filter((node) => node instanceof Element)];
  const rows = shown.filter((row) => !row.matches(".gap") && fresh.includes(row));
  if (!isWindow(list)) {
    // This list is complete: what it lacks has ended, and what is new goes to its end.
    const kept = shown.map((row) => (rows.includes(row) ? row : leaveGap(row)));
    return [...kept.filter(Boolean), ...fresh.filter((row) => !rows.includes(row))];
  }
  for (const row of shown) if (!rows.includes(row)) row.dataset.unlisted = "";
  const listed = fresh.filter(isListed);
  if (shown.length !== listed.length || shown.some((row, n) => row !== listed[n])) {
    listChanged.hidden = false;
  }
  return shown;
}

function withGaps(parent, wanted, leaveGap) {
  const children = [...wanted];
  let position = 0;
  for (const child of parent.children) {
    const gap = wanted.includes(child) ? null : leaveGap(child);
    if (gap) children.splice(position, 0, gap);
    position = Math.max(position, children.indexOf(gap ?? child) + 1);
  }
  return children;
}

// ---- Putting it back

function setStyle(element, styles) {
  Object.assign(element.style, styles);
  undoShifts.push(() => Object.keys(styles).forEach((name) => (element.style[name] = "")));
}

function scrollBack(distance) {
  // Scrolling by nothing would still end a swipe.
  if (Math.abs(distance) < 0.5) return;
  const top = scrollY + distance;
  if (top < 0) setStyle(document.getElementById("main"), { marginTop: `${-top}px` });
  if (top > 0) setStyle(document.body, { minHeight: `${top + innerHeight}px` });
  scrollTo({ top: Math.max(top, 0) });
}

function shiftBack(element, box, { mayScroll }) {
  if (mayScroll && element.closest("#main")) {
    scrollBack(element.getBoundingClientRect().top - box.top);
  }
  const now = element.getBoundingClientRect();
  const [left, top] = [box.left - now.left, box.top - now.top];
  // Any further, it would cover another line.
  const isNear = mayScroll || Math.abs(top) <= now.height;
  if (Math.hypot(left, top) >= 0.5 && isNear && !element.matches(".gap")) {
    setStyle(element, { position: "relative", left: `${left}px`, top: `${top}px` });
  }
}

// The columns of a table follow their contents.
function columnsOf(table) {
  const cells = [...table.querySelectorAll("th")];
  const widths = cells.map((cell) => `${cell.getBoundingClientRect().width}px`);
  return () => {
    setStyle(table, { tableLayout: "fixed" });
    cells.forEach((cell, n) => setStyle(cell, { width: widths[n] }));
  };
}

// ---- The whole

const isOnScreen = ({ top, bottom }) => bottom > 0 && top < innerHeight;

// Calls `change(arrange)`. With `isAsked`, the reader has asked for it, and lists follow.
// With `isAnotherPage`, too much changes to hold anything.
function steadily(change, { isAsked = false, isAnotherPage = false } = {}) {
  const isFree = isAsked || isAnotherPage;
  const [pointed, focused] = [isFree ? null : pointedAt(), isAnotherPage ? null : focusedOn()];
  const anchors = [pointed, focused].filter(Boolean);
  const [hadFocus, top] = [document.activeElement, scrollY];
  const boxes = new Map();
  for (let element of anchors) {
    for (; element; element = element.parentElement) {
      boxes.set(element, element.getBoundingClientRect());
    }
  }
  const tables = anchors.map((anchor) => anchor.closest("table.rows:has(thead:not(.sr))"));
  const columns = tables.filter(Boolean).map(columnsOf);
  const held = isFree ? [] : heldLists();
  const meaning = meaningOf(pointed);
  const leaveGap = (element) => boxes.has(element) && gapOf(element, boxes.get(element));
  const arrange = (parent, wanted) => {
    if (held.includes(parent)) return heldRows(parent, wanted, leaveGap);
    const listed = wanted.filter(isListed);
    return boxes.has(parent) ? withGaps(parent, listed, leaveGap) : listed;
  };

  undoShifts.splice(0).forEach((undo) => undo());
  change(arrange);
  columns.forEach((restore) => restore());
  if (scrollY !== top) scrollTo({ top });

  let mayScroll = true;
  for (const anchor of new Set(anchors)) {
    let original = anchor;
    while (!original.isConnected && !gapFor.has(original) && original.parentElement) {
      original = original.parentElement;
    }
    const [element, box] = [survivorOf(original), boxes.get(original)];
    if (!element || !isOnScreen(box)) continue;
    shiftBack(element, box, { mayScroll });
    mayScroll = false;
  }
  keepFocus(hadFocus, !pointed && focused && isOnScreen(boxes.get(focused)));
  guardNewcomer(pointed, meaning);
}

function keepFocus(element, wasOnScreen) {
  if (element !== document.body && document.activeElement === document.body) {
    const survivor = survivorOf(element) ?? document.getElementById("main");
    if (element === pressed) pressed = survivor;
    takeFocus(survivor);
  }
  const isOff = !isOnScreen(document.activeElement.getBoundingClientRect());
  if (wasOnScreen && isOff) document.activeElement.scrollIntoView({ block: "nearest" });
}

const meaningOf = (button) => button?.form && String(new URLSearchParams(new FormData(button.form)));

// A button that has just come under the pointer, or changed what it does, is not the one meant.
function guardNewcomer(pointed, meaning) {
  const under = pointer && !isTouch && document.elementFromPoint(pointer.x, pointer.y);
  const button = under && isInPage(under) && under.closest("button");
  if (button && (button !== pointed || meaningOf(button) !== meaning)) {
    guardPoint(pointer.x, pointer.y, button);
  }
  showGuard();
}

// ---- Wiring

function notePointer({ clientX, clientY, pointerType }) {
  pointer = { x: clientX, y: clientY };
  [isTouch, touchedAt] = [pointerType === "touch", Date.now()];
}

// The shifts were for the old layout. A phone also resizes when its address bar hides.
let shiftedWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== shiftedWidth) undoShifts.splice(0).forEach((undo) => undo());
  shiftedWidth = innerWidth;
});
addEventListener("pointermove", notePointer, { passive: true });
addEventListener("pointerdown", (event) => {
  notePointer(event);
  if (!event.target.closest("dialog")) pressed = event.target.closest(CONTROL);
});
document.documentElement.addEventListener("pointerleave", () => isTouch || (pointer = null));
addEventListener("keydown", ({ key, target }) => {
  if (["Tab", "Enter", " "].includes(key) && !target.closest("dialog")) pressed = null;
});
