// One click, one action: the second half of a double click does nothing, wherever it lands.
"use strict";

const CONTROL = "a[href], button, input, select, textarea, label, summary";
const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PX = 12;

// In sessionStorage, as the first click may have opened another page.
let lastClick = { x: 0, y: 0, at: 0 };
try {
  lastClick = JSON.parse(sessionStorage.tickboardClick);
} catch {
  // There is none yet, or the browser allows no storage.
}

const isGuarding = () => Math.abs(Date.now() - lastClick.at) < DOUBLE_CLICK_MS;
const isTypedIn = (control) => control.matches("select, textarea, input:not([type=checkbox])");

// Clicks at this point are dropped for a moment.
function guardPoint(x, y) {
  lastClick = { x, y, at: Date.now() };
  try {
    sessionStorage.tickboardClick = JSON.stringify(lastClick);
  } catch {
    // The guard then ends with the page.
  }
  setTimeout(showGuard);
}

// Says so to assistive technology. Call it again when the page has changed.
let guarded = null;
let guardTimer;
function showGuard() {
  if (!guarded?.matches("[data-unavailable]")) guarded?.removeAttribute("aria-disabled");
  const under = isGuarding() ? document.elementFromPoint(lastClick.x, lastClick.y) : null;
  guarded = under?.closest("a[href], button, [type=checkbox]");
  guarded?.setAttribute("aria-disabled", "true");
  clearTimeout(guardTimer);
  if (isGuarding()) guardTimer = setTimeout(showGuard, lastClick.at + DOUBLE_CLICK_MS - Date.now());
}

function isSecondClick({ clientX, clientY, detail }) {
  const isNear = Math.hypot(clientX - lastClick.x, clientY - lastClick.y) < DOUBLE_CLICK_PX;
  // The system's own limit for a double click may be longer than ours.
  return detail > 0 && isNear && (isGuarding() || detail === 2);
}

function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// Or the press would move the focus, for instance out of a dialog that has just opened.
addEventListener("mousedown", (event) => isSecondClick(event) && drop(event), true);

let labelled;
addEventListener(
  "click",
  (event) => {
    const control = event.target.closest(CONTROL);
    // A label passes its click on to its field.
    const isPassedOn = control === labelled;
    labelled = control?.control;
    if (!control || isPassedOn || isTypedIn(control.control ?? control)) return;
    if (control.matches("[data-unavailable]") || isSecondClick(event)) {
      labelled = undefined;
      drop(event);
    } else if (event.detail) {
      guardPoint(event.clientX, event.clientY);
    }
  },
  true,
);

// A key that is held down would answer the dialog that it has opened.
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && drop(event), true);

// htmx does this for its own forms.
const RESEND_MS = 10_000;
let sentAt = new WeakMap();
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (Date.now() - sentAt.get(event.target) < RESEND_MS) drop(event);
  else sentAt.set(event.target, Date.now());
});
addEventListener("pageshow", () => (sentAt = new WeakMap()));

showGuard();
