// Refreshing without disturbing the reader, the results of actions, and dialogs.
"use strict";

const TOAST_MS = 6000;
const TYPING_MS = 200;
const connection = document.querySelector("#connection p");
const toasts = document.getElementById("toasts");
let freshAt = new Date();
let readersPlace = null;

function refresh() {
  htmx.trigger(document.body, "refresh");
}

// ---- Whether the page is up to date

function showStale(message, { signedOut = false } = {}) {
  const time = freshAt.toLocaleTimeString([], { hourCycle: "h23", timeZoneName: "short" });
  const text = `${message} This page shows how things were at ${time}.`;
  const [words, link] = connection.querySelectorAll("span, a");
  if (words.textContent !== text) words.textContent = text;
  link.hidden = !signedOut;
  link.href = location.href;
  connection.hidden = false;
  document.body.classList.add("stale");
  document.title = `${signedOut ? "Signed out" : "Out of date"} · Tickboard`;
}

function showFresh() {
  freshAt = new Date();
  connection.hidden = true;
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

function showResult(form, xhr) {
  const failure = failureOf(xhr);
  const dialog = form.closest("dialog");
  const errorLine = (dialog ?? form).querySelector(".error");
  if (errorLine) errorLine.textContent = failure?.message ?? "";
  if (failure) {
    if (!errorLine) toast(failure.message, "bad");
    refresh();
    return;
  }
  dialog?.close();
  form.reset();
  if (xhr.responseText) toast(xhr.responseText);
}

// ---- Dialogs

function openDialog({ opens, ...values }) {
  const dialog = document.getElementById(opens);
  const all = (selector) => dialog.querySelectorAll(selector);
  for (const form of all("form")) form.reset();
  for (const field of all("[name=to], [name=name]")) field.value = values[field.name] ?? "";
  for (const part of all("[data-shows]")) part.textContent = values[part.dataset.shows] ?? "";
  for (const part of all("[data-when]")) part.hidden = part.dataset.when !== values.to;
  for (const { dataset, firstElementChild: form } of all("[data-posts]")) {
    form.setAttribute("action", values[dataset.posts]);
    form.setAttribute("hx-post", values[dataset.posts]);
    htmx.process(form);
  }
  dialog.querySelector(".error").textContent = "";
  dialog.showModal();
}

// ---- Filters that apply as they are typed

let typing;
function applyFilters(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
  refresh();
}

// ---- Wiring

const isRefresh = (event) => event.detail.requestConfig?.verb === "get";

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb === "get") detail.path = location.pathname + location.search;
});

document.addEventListener("htmx:beforeSwap", (event) => {
  if (failureOf(event.detail.xhr)) event.detail.shouldSwap = false;
  readersPlace = { focused: document.activeElement, top: scrollY };
});

document.addEventListener("htmx:afterSwap", () => {
  // When the row with the focus moves, some browsers drop the focus and others scroll after it.
  const { focused, top } = readersPlace;
  if (document.activeElement === document.body) focused?.focus({ preventScroll: true });
  if (scrollY !== top) scrollTo({ top });
});

// Bound to the request itself, since a refresh may remove the form while it is under way.
document.addEventListener("htmx:beforeSend", (event) => {
  const { xhr, elt } = event.detail;
  xhr.addEventListener("loadend", () => {
    if (!isRefresh(event)) return showResult(elt, xhr);
    const failure = failureOf(xhr);
    return failure ? showStale(failure.message, failure) : showFresh();
  });
});

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) openDialog(opener.dataset);
  target.closest("[data-closes]")?.closest("dialog").close();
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

// Browsers slow the timers of a hidden tab, and stop them while a laptop sleeps.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) refresh();
});

if (toasts.textContent) toast(toasts.textContent);
