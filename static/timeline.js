// A link over the timeline's bars leads to the time that was clicked.
"use strict";

document.addEventListener("click", ({ target, clientX, detail }) => {
  const link = detail && target.closest("a.bars");
  if (!link) return;
  const { left, width } = link.getBoundingClientRect();
  const { start, end } = link.closest(".tracks").dataset;
  const length = Date.parse(end) - Date.parse(start);
  const near = new Date(Date.parse(start) + (length * (clientX - left)) / width);
  const address = new URL(link.href);
  address.searchParams.set("near", near.toISOString());
  link.href = address;
});
