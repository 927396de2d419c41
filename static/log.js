// A run's log panel: following the log, searching it, and choosing a line to link to.
"use strict";

function runLogPanel(panel) {
  const POLL_MS = 500;
  const SLOW_POLL_MS = 3000;
  // While following, older output leaves the page. "Earlier" brings it back.
  const MOST_LINES = 5000;
  const MOST_CHARACTERS = 600_000;
  const SPOKEN_CHARACTERS = 200;
  const part = (id) => document.getElementById(id);
  const [view, form, earlier, later] = ["log", "log-search", "earlier", "later"].map(part);
  const follow = part("follow") ?? { checked: false };
  const lines = new LogLines(view);
  // The server's description of the lines on the page, kept true as more are added.
  let shown = JSON.parse(view.dataset.shown);
  // Whether new output is added to the lines. It is not while they are far from the log's end.
  let isAtTail = !shown.behind;
  // A follower then skips to the end, since the lines between would leave the page at once.
  let isFarBehind = false;
  let checkedAt = Date.now();
  let clickedAt = 0;
  let pollTimer, revealTimer;

  // ---- Requests

  // One at a time, as each begins where the one before has left off.
  let queue = Promise.resolve();
  const inTurn = (work) => (queue = queue.then(work).catch(complain));

  function complain({ reason }) {
    toast(reason ?? "The log could not be fetched.", "bad");
    refresh();
  }

  function queryOf(values) {
    const isSet = ([, value]) => ![null, undefined, false, ""].includes(value);
    return new URLSearchParams(Object.entries(values).filter(isSet));
  }

  async function read(address, values) {
    const response = await fetch(`${address}?${queryOf(values)}`, {
      headers: { "HX-Request": "true" },
      signal: AbortSignal.timeout(30_000),
    });
    if (response.ok) return response.json();
    const isExplained = response.headers.has("X-Tickboard") && response.status !== 401;
    throw Object.assign(new Error(), { reason: isExplained ? await response.text() : null });
  }

  const search = () => ({ q: shown.q, case: shown.case });
  const place = () => ({ ...search(), at: shown.at, line: shown.line });
  const hasPlace = () => Boolean(shown.q || shown.line) || shown.at !== null;

  // ---- Showing

  function write(id, text) {
    if (part(id).textContent !== text) part(id).textContent = text;
  }

  // A button that is really disabled would lose the focus.
  function setUnavailable(button, isUnavailable) {
    if (button.hasAttribute("data-unavailable") === isUnavailable) return;
    button.toggleAttribute("data-unavailable", isUnavailable);
    button.setAttribute("aria-disabled", isUnavailable);
  }

  function describe({ words, cut, empty, size, live, status }) {
    if (status !== shown.status) refresh();
    Object.assign(shown, { size, live, status });
    panel.dataset.status = status;
    if (words !== undefined) write("log-found", words);
    write("log-cut", cut);
    write("no-output", empty);
    setUnavailable(earlier, shown.start === 0);
    setUnavailable(later, !shown.behind);
  }

  function setAddress(values) {
    const query = String(queryOf(values));
    history.replaceState(history.state, "", location.pathname + (query && `?${query}`));
  }

  function scrollToPlace(isAtStart) {
    const found = part("found");
    follow.checked = !hasPlace() && !isAtStart && isAtTail;
    if (found) lines.centre(found);
    else if (isAtStart) view.scrollTop = 0;
    else lines.scrollToEnd();
  }

  function scrollPageToLog(keptOnScreen) {
    const hidden = view.getBoundingClientRect().bottom - LogLines.screenBottom;
    scrollBy(0, Math.max(0, Math.min(hidden + 8, keptOnScreen.getBoundingClientRect().top - 8)));
  }

  // The page scrolls only if the place is off the screen, and never between two quick clicks.
  function revealSoon() {
    clearTimeout(revealTimer);
    revealTimer = setTimeout(() => {
      const target = part("found") ?? (lines.isAtEnd ? part("log-bottom") : view);
      if (target.getBoundingClientRect().top + 40 < LogLines.screenBottom) return;
      scrollPageToLog(form);
      if (part("found")) lines.centre(part("found"));
    }, clickedAt + DOUBLE_CLICK_MS - Date.now());
  }

  panel.addEventListener("pointerdown", () => {
    clickedAt = Date.now();
    clearTimeout(revealTimer);
  });

  async function show(values) {
    const piece = await read(view.dataset.search, values);
    shown = { ...piece, status: shown.status };
    lines.replace(piece);
    describe(piece);
    [isAtTail, isFarBehind] = [!piece.behind, false];
    setAddress(hasPlace() ? place() : values);
    scrollToPlace("offset" in values);
  }

  async function goTo(values) {
    await show(values);
    revealSoon();
    const line = lines.chosen?.textContent.slice(0, SPOKEN_CHARACTERS) ?? "";
    write("log-spoken", `${shown.words} ${line} ${shown.cut}`);
    pollSoon();
  }

  async function readOn() {
    const { next: offset, style, number } = shown;
    const piece = await read(view.dataset.pieces, { ...search(), offset, style, number });
    // The scroll event may still be on its way.
    if (!lines.isAtEnd) follow.checked = false;
    lines.append(piece);
    for (const key of ["next", "style", "number", "behind"]) shown[key] = piece[key];
    isAtTail ||= !piece.behind;
    isFarBehind = piece.behind && piece.size - piece.next > piece.next - piece.start;
    if (follow.checked && piece.html) {
      if (!holdsSelection(lines.list)) {
        shown.start = lines.dropOldest(MOST_LINES, MOST_CHARACTERS) ?? shown.start;
      }
      lines.scrollToEnd();
    }
    describe(piece);
  }

  // ---- Keeping up with the run

  function pollSoon(delay) {
    clearTimeout(pollTimer);
    const isCatchingUp = isAtTail && shown.behind;
    if (delay === undefined && !shown.live && !isCatchingUp) return;
    delay ??= isCatchingUp ? 0 : POLL_MS;
    pollTimer = setTimeout(inTurn, delay, poll);
  }

  async function poll() {
    const wasLive = shown.live;
    try {
      isAtTail &&= follow.checked || lines.list.childElementCount < 2 * MOST_LINES;
      if (follow.checked && isFarBehind) await show({});
      else if (isAtTail) await readOn();
      const isDue = Date.now() - checkedAt > SLOW_POLL_MS || !(wasLive && shown.live);
      if (isDue && (hasPlace() || !isAtTail)) await recount();
      pollSoon();
    } catch {
      // The page's own refresh finds out what is wrong, and says so.
      refresh();
      pollSoon(SLOW_POLL_MS);
    }
  }

  // The words above the lines change as the log grows, or as the cap drops the chosen line.
  async function recount() {
    const news = await read(view.dataset.search, { ...place(), context: 0, go: "stay" });
    checkedAt = Date.now();
    // Half a character is held back until the run ends.
    shown.behind ||= news.size > (news.live ? shown.size : shown.next);
    describe(news);
  }

  // A run that was given up for lost may yet report, with the rest of its output.
  new MutationObserver(() => {
    const { size, status } = part("log-news").dataset;
    if (!shown.live && (Number(size) > shown.size || status !== shown.status)) pollSoon(0);
  }).observe(part("log-news"), { attributes: true });

  // The server then keeps the panel in the page, even if the run ends up skipped.
  document.addEventListener("htmx:configRequest", ({ detail }) => {
    detail.headers["X-Log-Panel"] = "true";
  });

  // ---- Searching and moving

  function find(go) {
    const wanted = { q: form.elements.q.value, case: form.elements.case.checked };
    inTurn(() => {
      if (!wanted.q.trim()) return shown.q ? goTo({ at: shown.at }) : null;
      const isNew = wanted.q !== shown.q || wanted.case !== shown.case;
      return goTo({ ...wanted, go, at: isNew && shown.q ? null : shown.at });
    });
  }

  async function showEarlier() {
    if (shown.start === 0) return;
    follow.checked = false;
    const piece = await read(view.dataset.pieces, { ...search(), before: shown.start });
    const height = view.scrollHeight;
    lines.prepend(piece);
    shown.start = piece.start;
    // To where the new lines meet the old ones.
    view.scrollTop = view.scrollHeight - height - view.clientHeight * 0.75;
    describe(piece);
  }

  async function showLater() {
    if (!shown.behind) return;
    const height = view.scrollHeight;
    await readOn();
    view.scrollTop = height - view.clientHeight * 0.25;
  }

  function onSubmit(target, act) {
    target.addEventListener("submit", (event) => {
      event.preventDefault();
      act(event.submitter);
    });
  }

  onSubmit(form, (button) => {
    if (button === earlier) inTurn(showEarlier);
    else if (button === later) inTurn(showLater);
    else find(button?.value ?? "first");
  });
  onSubmit(part("log-line"), () => {
    const line = part("log-line").elements.line.valueAsNumber;
    inTurn(() => goTo({ ...search(), line }));
  });
  form.elements.q.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    find(event.shiftKey ? "previous" : "next");
  });
  form.elements.case.addEventListener("change", () => shown.q && find("first"));

  for (const [id, values] of [["log-start", { offset: 0 }], ["log-end", {}]]) {
    part(id).addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      inTurn(() => goTo(values));
    });
  }

  // ---- Choosing a line

  function choose(line) {
    lines.choose(line);
    Object.assign(shown, { at: line ? Number(line.dataset.at) : null, line: null });
    follow.checked = false;
    setAddress(place());
    write("log-spoken", line?.textContent.slice(0, SPOKEN_CHARACTERS) ?? "");
    if (shown.q) inTurn(recount);
    else write("log-found", "");
  }

  view.addEventListener("click", ({ target, detail: clicks }) => {
    const line = target.closest("[data-at]");
    if (!line || clicks > 1 || holdsSelection(view)) return;
    choose(line === lines.chosen ? null : line);
  });

  view.addEventListener("keydown", (event) => {
    const { chosen } = lines;
    const step = { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" }[event.key];
    if (event.key === "Escape" && chosen) choose(null);
    if (event.key === "Enter") choose(lines.firstInView);
    if (!step || !chosen) return;
    event.preventDefault();
    const line = chosen[step]?.dataset.at ? chosen[step] : chosen[step]?.[step];
    if (!line) return;
    choose(line);
    lines.centre(line);
  });

  part("copy-line").addEventListener("click", async () => {
    if (shown.at === null) {
      toast("Choose a line first: click it, or press Enter in the log.");
      return;
    }
    try {
      await navigator.clipboard.writeText(location.href);
      toast("The link to the line is copied.");
    } catch {
      // Browsers keep the clipboard from pages that are not served over HTTPS.
      toast("The link to the line is in the address bar. Copy it from there.");
    }
  });

  // ---- Following

  function stayInPlace() {
    if (follow.checked) lines.scrollToEnd();
  }

  view.addEventListener("scroll", () => {
    follow.checked = lines.isAtEnd && isAtTail && !hasPlace();
  });
  part("follow")?.addEventListener("change", () => {
    if (follow.checked && (!isAtTail || hasPlace())) inTurn(() => goTo({}));
    stayInPlace();
  });
  part("wrap").addEventListener("change", () => {
    if (lines.chosen) lines.centre(part("found") ?? lines.chosen);
    stayInPlace();
  });
  addEventListener("resize", stayInPlace);

  function begin() {
    const asked = new URLSearchParams(location.search);
    if (hasPlace()) scrollPageToLog(panel);
    if (asked.has("go")) setAddress(place());
    scrollToPlace(asked.has("offset"));
  }

  lines.isFirstRedrawn = shown.redraws;
  begin();
  pollSoon();
}

// By then the panel's own script has run too.
document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("#output").forEach(runLogPanel);
});
