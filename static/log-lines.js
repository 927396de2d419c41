// The lines in a log panel. The server sends one element for each, over escaped text.
"use strict";

class LogLines {
  // A longer line goes on in a new element, so that its beginning can leave the page.
  static LONGEST = 100_000;

  constructor(view) {
    this.view = view;
    this.list = view.querySelector("pre");
  }

  // Above a phone's keyboard, if that is open.
  static get screenBottom() {
    return visualViewport.offsetTop + visualViewport.height;
  }

  static parse(html) {
    return Object.assign(document.createElement("template"), { innerHTML: html }).content;
  }

  static isUnfinished(line) {
    return Boolean(line?.dataset.at) && !line.textContent.endsWith("\n");
  }

  replace(piece) {
    // A shorter panel could make the page scroll, and move the controls.
    const { height } = this.view.getBoundingClientRect();
    this.view.style.minHeight = `min(${height}px, var(--log-height))`;
    this.list.innerHTML = piece.html;
    this.isFirstRedrawn = piece.redraws;
  }

  append(piece) {
    const added = LogLines.parse(piece.html);
    const first = added.firstElementChild;
    if (first?.dataset.at && LogLines.isUnfinished(this.list.lastElementChild)) {
      if (piece.redraws) this.eraseLastLine();
      const last = this.list.lastElementChild;
      if (last.textContent.length < LogLines.LONGEST) {
        last.append(...first.childNodes);
        first.remove();
      }
    }
    this.list.append(added);
  }

  eraseLastLine() {
    while (LogLines.isUnfinished(this.list.lastElementChild.previousElementSibling)) {
      this.list.lastElementChild.remove();
    }
    this.list.lastElementChild.replaceChildren();
  }

  prepend(piece) {
    const added = LogLines.parse(piece.html);
    const [last, first] = [added.lastElementChild, this.list.firstElementChild];
    const staysRedrawn = this.isFirstRedrawn && added.childElementCount === 1;
    if (first?.dataset.at && LogLines.isUnfinished(last)) {
      if (!this.isFirstRedrawn) first.prepend(...last.childNodes);
      first.dataset.at = last.dataset.at;
      last.remove();
    }
    this.list.prepend(added);
    this.isFirstRedrawn = piece.redraws || staysRedrawn;
  }

  // Returns the offset of what is then the first line, or null if none had to go.
  dropOldest(mostLines, mostCharacters) {
    let excessLines = this.list.childElementCount - mostLines;
    let excess = this.list.textContent.length - mostCharacters;
    if (excess <= 0 && excessLines <= 0) return null;
    let first = this.list.firstElementChild;
    while ((excess > 0 || excessLines > 0 || !first.dataset.at) && first.nextElementSibling) {
      excess -= first.textContent.length;
      excessLines -= 1;
      first.remove();
      first = this.list.firstElementChild;
    }
    this.isFirstRedrawn = false;
    return Number(first.dataset.at);
  }

  get chosen() {
    return this.list.querySelector("[aria-current]");
  }

  choose(line) {
    this.chosen?.removeAttribute("aria-current");
    this.list.querySelector("#found")?.removeAttribute("id");
    line?.setAttribute("aria-current", "true");
  }

  get firstInView() {
    const { top } = this.view.getBoundingClientRect();
    const isBelow = (line) => line.getBoundingClientRect().bottom > Math.max(top, 0) + 16;
    return [...this.list.children].find((line) => line.dataset.at && isBelow(line));
  }

  get isAtEnd() {
    return this.view.scrollHeight - this.view.scrollTop - this.view.clientHeight < 8;
  }

  scrollToEnd() {
    this.view.scrollTop = this.view.scrollHeight;
  }

  // To the middle of what the screen shows of the panel. The page itself does not scroll.
  centre(element) {
    const [box, target] = [this.view, element].map((each) => each.getBoundingClientRect());
    const top = Math.max(box.top, 0);
    const height = Math.max(Math.min(box.bottom, LogLines.screenBottom) - top, 40);
    this.view.scrollTop += target.top - top - Math.max(0, height - target.height) / 2;
    this.view.scrollLeft = 0;
    const { left, right } = element.getBoundingClientRect();
    if (element.matches("mark") && right > box.right - 24) {
      this.view.scrollLeft = left - box.left - box.width / 3;
    }
  }
}
