// One click, one action: the second half of a double click does nothing, wherever it lands.
"use strict";

const CONTROL = "a[href], button, input, select, textarea, label, summary";
const DOUBLE_CLICK_MS = 500;
const IS_TOUCH_SCREEN = matchMedia("(pointer: coarse)").matches;
const DOUBLE_CLICK_PX = IS_TOUCH_SCREEN ? 28 : 12;
const DOUBLE_PRESS_MS = 400;
// After this long, a page that has not come is taken to have been cancelled.
const LEAVING_MS = 10_000;

// In sessionStorage, as the first click may have opened another page.
let lastClick = { x: 0, y: 0, at: 0 };
try {
  lastClick = JSON.parse(sessionStorage.tickboardClick);
} catch {
  // There is none yet, or the browser allows no storage.
}
let lastClicked = null;
let lastPress = null;
let leftAt = 0;

const isGuarding = () => Math.abs(Date.now() - lastClick.at) < DOUBLE_CLICK_MS;
const isTypedIn = (control) => control.matches("select, textarea, input:not([type=checkbox])");
// Such as "Next", which is meant to be clicked again and again.
const repeatsAs = (control) => control?.closest("[data-repeats]")?.outerText;

// Clicks at this point, or on this control, are dropped for a moment.
function guardPoint(x, y, control) {
  [lastClick, lastClicked] = [{ x, y, at: Date.now(), repeats: repeatsAs(control) }, control];
  try {
    sessionStorage.tickboardClick = JSON.stringify(lastClick);
  } catch {
    // The guard then ends with the page.
  }
  setTimeout(showGuard);
}

// No form is sent while the page that an action leads to is on its way.
function noteLeaving() {
  leftAt = Date.now();
}

// Says so to assistive technology. Call it again when the page has changed.
let guarded = null;
let guardTimer;
function showGuard() {
  if (!guarded?.matches("[data-unavailable]")) guarded?.removeAttribute("aria-disabled");
  const under = isGuarding() ? document.elementFromPoint(lastClick.x, lastClick.y) : null;
  guarded = under?.closest(":is(a[href], button, [type=checkbox]):not([data-repeats])");
  guarded?.setAttribute("aria-disabled", "true");
  clearTimeout(guardTimer);
  if (isGuarding()) guardTimer = setTimeout(showGuard, lastClick.at + DOUBLE_CLICK_MS - Date.now());
}

function isSecondClick({ clientX, clientY, detail, target }) {
  const isNear = Math.hypot(clientX - lastClick.x, clientY - lastClick.y) < DOUBLE_CLICK_PX;
  if (!detail || !(isNear || (isGuarding() && lastClicked?.contains(target)))) return false;
  const isRepeat = lastClick.repeats !== undefined && lastClick.repeats === repeatsAs(target);
  if (isRepeat && IS_TOUCH_SCREEN) return false;
  // The system's own limit for a double click may be longer than ours.
  return detail === 2 || (isGuarding() && !isRepeat);
}

// Enter or Space again, on the same button or in a field of the dialog that it has opened.
function isSecondPress(control) {
  const isSoon = lastPress && Date.now() - lastPress.at < DOUBLE_PRESS_MS;
  const isSame = control === lastPress?.control || control !== document.activeElement;
  return isSoon && isSame && control.form?.method === "post";
}

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// Or the press would move the focus, for instance out of a dialog that has just opened.
addEventListener("mousedown", (event) => isSecondClick(event) && drop(event), true);

let labelled;
function onClick(event) {
  const control = event.target.closest(CONTROL);
  // A label passes its click on to its field.
  const isPassedOn = control === labelled;
  labelled = undefined;
  if (!control || isPassedOn || isTypedIn(control.control ?? control)) return;
  const isSecond = event.detail ? isSecondClick(event) : isSecondPress(control);
  if (isSecond || control.matches("[data-unavailable]")) return drop(event);
  labelled = control.control;
  if (event.detail) guardPoint(event.clientX, event.clientY, control);
  else if (control === document.activeElement) lastPress = { control, at: Date.now() };
}
addEventListener("click", onClick, true);

function onKey(event) {
  if (!["Enter", " "].includes(event.key)) lastPress = null;
  // A key that is held down would answer the dialog that it has opened.
  else if (event.repeat && event.key === "Enter" && !event.target.closest("#output")) drop(event);
}
addEventListener("keydown", onKey, true);
addEventListener("input", () => (lastPress = null));

function onSubmit(event) {
  if (event.target.method !== "post") return;
  if (Date.now() - leftAt < LEAVING_MS) drop(event);
  else if (!event.target.matches("[hx-post]")) noteLeaving();
}
addEventListener("submit", onSubmit, true);
addEventListener("pageshow", () => (leftAt = 0));

showGuard();
