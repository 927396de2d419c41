// Dialogs. A button with data-opens names one, and fills it in from its other data attributes:
// a hidden field gets the value of its name, data-shows gets it as text, and data-when="key" or
// "key=value" shows a part only then. data-posts takes its form's address from it.
"use strict";

// Tells a late answer whether the dialog that asked is still the one that is open.
let dialogsOpened = 0;

function fillDialog(dialog, values) {
  const all = (selector) => dialog.querySelectorAll(selector);
  for (const field of all("[type=hidden]")) field.value = values[field.name] ?? "";
  for (const part of all("[data-shows]")) part.textContent = values[part.dataset.shows] ?? "";
  for (const part of all("[data-when]")) {
    const [key, value] = part.dataset.when.split("=");
    part.hidden = value === undefined ? !values[key] : (values[key] ?? "") !== value;
  }
  for (const part of all("[data-posts]")) {
    part.firstElementChild.setAttribute("action", values[part.dataset.posts] ?? "");
  }
}

function openDialog(id, values) {
  const dialog = document.getElementById(id);
  fillDialog(dialog, values);
  dialogsOpened += 1;
  dialog.showModal();
}

// After a refusal for a conflict. The next try is then about what the page has learnt since.
function refillDialog(dialog) {
  if (dialog.open && dialogOpener.isConnected) fillDialog(dialog, dialogOpener.dataset);
}

async function copy(source, status) {
  getSelection().selectAllChildren(source);
  try {
    await navigator.clipboard.writeText(source.textContent);
    status.textContent = "It is copied.";
  } catch {
    // Browsers allow it over HTTPS only.
    status.textContent = "It is selected. Copy it from there.";
  }
}

document.addEventListener("click", ({ target }) => {
  const { opens, closes, copies } = target.closest("button")?.dataset ?? {};
  const dialog = target.closest("dialog");
  if (opens) {
    dialogOpener = target.closest("button");
    openDialog(opens, dialogOpener.dataset);
  }
  if (closes !== undefined) dialog.close();
  if (copies) copy(document.getElementById(copies), dialog.querySelector("[role=status]"));
});

document.addEventListener(
  "close",
  ({ target: dialog }) => {
    if (dialog.open) return;
    // No password or token stays in the page.
    for (const form of dialog.querySelectorAll("form")) form.reset();
    fillDialog(dialog, {});
    dialog.querySelector(".error")?.replaceChildren();
    if (document.querySelector("dialog[open]")) return;
    if (isInPage(document.activeElement)) return;
    takeFocus(survivorOf(dialogOpener) ?? document.getElementById("main"));
  },
  true,
);
