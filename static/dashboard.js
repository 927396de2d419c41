// Refreshing the page, saying when it is out of date, and the results of actions.
"use strict";

const TOAST_MS = 6000;
const TYPING_MS = 200;
const connection = document.querySelector("#connection p");
const toasts = document.getElementById("toasts");
let freshAt = new Date();
const loadedVersion = document.getElementById("page").dataset.version;
// For the next refresh and the one under way. `isAsked`: the reader has asked, so lists may move.
// `refills`: a dialog that was refused.
let [nextRefresh, thisRefresh] = [{}, {}];

function refresh() {
  htmx.trigger(document.body, "refresh");
}

function refreshAsAsked() {
  nextRefresh.isAsked = true;
  refresh();
}

function hasUnsentText() {
  const fields = [...document.querySelectorAll("input, textarea, .fields option")];
  const isChanged = (field) =>
    field.matches("option")
      ? field.selected !== field.defaultSelected
      : field.value !== field.defaultValue || field.checked !== field.defaultChecked;
  return document.querySelector("dialog[open]") || fields.some(isChanged);
}

function swap(page, wanted, options) {
  // This page's scripts and styles are those of an earlier release.
  if (wanted.dataset.version !== loadedVersion && !hasUnsentText()) return location.reload();
  const hadButtonFocus = document.activeElement === listChanged;
  steadily((arrange) => {
    listChanged.hidden = !hadButtonFocus || options.isAsked;
    morph(page, wanted, arrange);
  }, { ...options, isAnotherPage: wanted.dataset.role !== page.dataset.role });
  if (hadButtonFocus && listChanged.hidden) takeFocus(document.getElementById("main"));
  if (options.refills) refillDialog(options.refills);
}

// ---- Whether the page is up to date

function showStale(message, { signedOut = false } = {}) {
  const time = freshAt.toLocaleTimeString([], { hourCycle: "h23", timeZoneName: "short" });
  const text = `${message} This page shows how things were at ${time}.`;
  const [words, link] = connection.querySelectorAll("span, a");
  if (words.textContent !== text) words.textContent = text;
  link.hidden = !signedOut;
  link.href = location.href;
  if (connection.hidden) steadily(() => (connection.hidden = false));
  document.body.classList.add("stale");
  document.title = `${signedOut ? "Signed out" : "Out of date"} · Tickboard`;
}

function showFresh() {
  freshAt = new Date();
  if (!connection.hidden) steadily(() => (connection.hidden = true));
  document.body.classList.remove("stale");
}

// What went wrong with a request, or null. A proxy or the host's login may have answered for us.
function failureOf(xhr) {
  const isOurs = xhr.getResponseHeader("X-Tickboard");
  if (xhr.status === 0) return { message: "The connection is lost." };
  if (xhr.status === 401 || (!isOurs && (xhr.status < 400 || xhr.status === 403))) {
    return { message: "Your session has ended.", signedOut: true };
  }
  if (!isOurs) return { message: `The server answers with error ${xhr.status}.` };
  return xhr.status < 400 ? null : { message: xhr.responseText.replace(/\.?$/, ".") };
}

// ---- Results of actions

function toast(message, tone = "") {
  const item = Object.assign(document.createElement("p"), { className: `toast ${tone}` });
  item.textContent = message;
  toasts.replaceChildren(item);
  // An error stays until it is clicked, or until the next result.
  if (!tone) setTimeout(() => item.remove(), TOAST_MS);
}

// `opening` is the count of opened dialogs at the time of the request.
function showResult(form, xhr, opening) {
  const [failure, asker] = [failureOf(xhr), form.closest("dialog")];
  // A dialog that has been closed since may be about another task by now.
  const dialog = asker?.open && opening === dialogsOpened ? asker : null;
  // With a lesser role, the next refresh takes the form away.
  const errorLine = xhr.status !== 403 && (asker ? dialog : form)?.querySelector(".error");
  if (errorLine) errorLine.textContent = failure?.message ?? "";
  if (failure) {
    if (!errorLine) toast(failure.message, "bad");
    if (dialog && xhr.status === 409) nextRefresh.refills = dialog;
    refresh();
    return;
  }
  if (xhr.getResponseHeader("HX-Redirect")) noteLeaving();
  dialog?.close();
  if (!asker) form.reset();
  if (asker?.dataset.answers) openDialog(asker.dataset.answers, { answer: xhr.responseText });
  else if (xhr.responseText) toast(xhr.responseText);
  showGuard();
}

// ---- Filters that apply as they are typed

let typing;
function applyFilters(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refreshAsAsked();
}

// ---- Wiring

const isRefresh = (event) => event.detail.requestConfig?.verb === "get";

htmx.defineExtension("morph", {
  handleSwap(style, target, fragment) {
    if (style !== "morph") return false;
    swap(target, fragment.firstElementChild, thisRefresh);
    // Given the element back, htmx would move the focus to the first autofocus in it.
    htmx.process(target);
    return true;
  },
});

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb === "get") {
    detail.path = location.pathname + location.search;
    [thisRefresh, nextRefresh] = [nextRefresh, {}];
    const lists = thisRefresh.isAsked ? [] : heldLists().filter(isWindow);
    const ids = lists.flatMap((list) => [...list.children].map((row) => row.id));
    detail.headers["X-Held-Rows"] = ids.slice(0, 100).join(" ");
  } else {
    // A dialog is not refreshed, and gets its address when it is opened.
    detail.path = detail.elt.getAttribute("action");
    detail.parameters.csrf_token = document.getElementById("page").dataset.csrf;
  }
});

document.addEventListener("htmx:beforeSwap", (event) => {
  if (failureOf(event.detail.xhr)) event.detail.shouldSwap = false;
});

// Bound to the request itself, since a refresh may remove the form while it is under way.
document.addEventListener("htmx:beforeSend", (event) => {
  const [{ xhr, elt }, opening] = [event.detail, dialogsOpened];
  xhr.addEventListener("loadend", () => {
    if (!isRefresh(event)) return showResult(elt, xhr, opening);
    const failure = failureOf(xhr);
    return failure ? showStale(failure.message, failure) : showFresh();
  });
});

document.addEventListener("click", ({ target }) => {
  if (target === listChanged) refreshAsAsked();
  if (getSelection().isCollapsed) target.closest(".toast")?.remove();
});

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") toasts.replaceChildren();
});

document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches("[data-instant]")) return;
  clearTimeout(typing);
  typing = setTimeout(applyFilters, TYPING_MS, form);
});

// A new page would lose what has been typed into its other forms.
document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-instant]")) return;
  event.preventDefault();
  clearTimeout(typing);
  applyFilters(event.target);
});

// Browsers slow the timers of a hidden tab, and stop them while a laptop sleeps.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refresh();
});

if (toasts.textContent) toast(toasts.textContent);
