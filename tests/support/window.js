// The page's side of window.py. A test's app serves it ahead of the dashboard's own scripts.
"use strict";

window.testing = (() => {
  // The dashboard drops a click on a control that has only just appeared.
  const SETTLE_MS = 600;
  const CONTROLS = "a[href], button, input, select, summary";

  // In the tab's storage, so that an error outlives its page.
  const complain = (text) => (sessionStorage.errors = `${sessionStorage.errors ?? ""}${text}\n`);
  addEventListener("error", (event) => complain(`${event.message} in ${event.filename}`));
  addEventListener("unhandledrejection", (event) => complain(event.reason));
  addEventListener("securitypolicyviolation", (event) => complain(event.violatedDirective));

  const words = (text) => text.replace(/\s+/g, " ").trim();
  const nameOf = (control) =>
    words(control.getAttribute("aria-label") ?? (control.labels?.[0] ?? control).innerText);

  // When each control last got its name or its place. Those that came with the page count as old.
  const seen = new WeakMap();
  function noteChanges(at) {
    for (const control of document.querySelectorAll(CONTROLS)) {
      const { x, y } = control.getBoundingClientRect();
      const look = [nameOf(control), control.ariaChecked, x + scrollX, y + scrollY].join();
      if (seen.get(control)?.look !== look) seen.set(control, { look, at });
    }
  }
  addEventListener("DOMContentLoaded", () => {
    noteChanges(-Infinity);
    const everything = { subtree: true, childList: true, attributes: true, characterData: true };
    new MutationObserver(() => noteChanges(performance.now())).observe(document.body, everything);
  });

  // "#…" is a CSS selector. Anything else is the name of a control that can be reached.
  function find(target) {
    if (target.startsWith("#")) return document.querySelector(target);
    const controls = (document.querySelector(":modal") ?? document).querySelectorAll(CONTROLS);
    const found = [...controls].filter((each) => each.checkVisibility() && nameOf(each) === target);
    return found.length === 1 ? found[0] : null;
  }

  // Where to point at it, once nothing covers it.
  function middleOf(target) {
    const element = find(target);
    if (!element || document.readyState !== "complete") return null;
    element.scrollIntoView({ block: "nearest" });
    const box = element.getBoundingClientRect();
    const [x, y] = [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
    return element.contains(document.elementFromPoint(x, y)) ? { x, y } : null;
  }

  function takesClicks(target) {
    const control = find(target);
    if (!control || control.matches(":disabled, [aria-disabled=true]")) return false;
    return performance.now() - (seen.get(control)?.at ?? -Infinity) > SETTLE_MS;
  }

  return { find, middleOf, nameOf, takesClicks, words };
})();
