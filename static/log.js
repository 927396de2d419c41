// Tails a run's log by offset. The server sends escaped text, with colours as classes.
"use strict";

function tailLog(panel) {
  const POLL_MS = 500;
  const RETRY_MS = 3000;
  // While following, older output leaves the page. "Show earlier output" brings it back.
  const MOST_CHARACTERS = 600_000;
  const [view, follow, wrap, earlier, noOutput] = ["log", "follow", "wrap", "earlier", "no-output"]
    .map((id) => document.getElementById(id));
  const lines = view.querySelector("pre");
  let { next, style, status } = panel.dataset;

  const isAtEnd = () => view.scrollHeight - view.scrollTop - view.clientHeight < 8;
  const scrollToEnd = () => view.scrollTo({ top: view.scrollHeight });
  const firstShown = () => Number(lines.firstElementChild.dataset.start);

  async function read(query) {
    const response = await fetch(`${panel.dataset.address}?${new URLSearchParams(query)}`, {
      headers: { "HX-Request": "true" },
      signal: AbortSignal.timeout(30_000),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  function element(piece) {
    const span = document.createElement("span");
    span.dataset.start = piece.start;
    span.innerHTML = piece.html;
    return span;
  }

  function eraseLastLine() {
    for (const piece of [...lines.children].reverse()) {
      const walker = document.createTreeWalker(piece, NodeFilter.SHOW_TEXT);
      const texts = [];
      while (walker.nextNode()) texts.push(walker.currentNode);
      for (const text of texts.reverse()) {
        text.data = text.data.slice(0, text.data.lastIndexOf("\n") + 1);
        if (text.data) return;
      }
      if (piece.previousElementSibling) piece.remove();
    }
  }

  function dropOldest() {
    let excess = lines.textContent.length - MOST_CHARACTERS;
    while (excess > 0 && lines.children.length > 1) {
      excess -= lines.firstElementChild.textContent.length;
      lines.firstElementChild.remove();
      earlier.hidden = false;
    }
  }

  function append(piece) {
    // The scroll event may still be on its way.
    if (!isAtEnd()) follow.checked = false;
    if (piece.redraws) eraseLastLine();
    lines.append(element(piece));
    noOutput.hidden = true;
    if (follow.checked && !holdsSelection(lines)) dropOldest();
    if (follow.checked) scrollToEnd();
  }

  async function poll() {
    let piece;
    try {
      piece = await read({ offset: next, style });
    } catch {
      // The page's own refresh finds out what is wrong, and says so.
      refresh();
      setTimeout(poll, RETRY_MS);
      return;
    }
    ({ next, style } = piece);
    if (piece.html || piece.redraws) append(piece);
    if (piece.status !== status) refresh();
    status = piece.status;
    if (piece.ended) {
      noOutput.textContent = "It printed nothing.";
      follow.parentElement.hidden = document.activeElement !== follow;
    } else {
      setTimeout(poll, piece.behind ? 0 : POLL_MS);
    }
  }

  let isReadingEarlier = false;
  earlier.addEventListener("click", async () => {
    if (isReadingEarlier) return;
    isReadingEarlier = true;
    follow.checked = false;
    try {
      const piece = await read({ before: firstShown() });
      const fromEnd = view.scrollHeight - view.scrollTop;
      lines.prepend(element(piece));
      if (piece.start === 0) view.focus({ preventScroll: true });
      earlier.hidden = piece.start === 0;
      view.scrollTop = view.scrollHeight - fromEnd;
    } catch {
      toast("The earlier output could not be fetched.", "bad");
    }
    isReadingEarlier = false;
  });

  view.addEventListener("scroll", () => (follow.checked = isAtEnd()));
  follow.addEventListener("change", () => follow.checked && scrollToEnd());
  wrap.addEventListener("change", () => {
    view.classList.toggle("wraps", wrap.checked);
    if (follow.checked) scrollToEnd();
  });
  addEventListener("resize", () => follow.checked && scrollToEnd());

  scrollToEnd();
  if (!("ended" in panel.dataset)) poll();
}

document.querySelectorAll("#output").forEach(tailLog);
