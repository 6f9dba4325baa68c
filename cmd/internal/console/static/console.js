// What the pages gain from scripts: a chosen theme, live parts, and filters that
// apply as one types. Everything else works without.
"use strict";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

/** @returns {void} */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = chosen === system ? "" : chosen;
  localStorage.setItem("theme", root.dataset.theme);
}

/**
 * Replaces a part of the page, and keeps the focus and what was scrolled.
 * @param {HTMLElement} part
 * @param {HTMLElement} fresh
 * @returns {void}
 */
function replace(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const selected = !getSelection().isCollapsed && part.contains(getSelection().anchorNode);
  if (part.isEqualNode(fresh) || selected) return;
  const boxes = [...part.querySelectorAll(".scroll")];
  const offsets = boxes.map((box) => box.scrollLeft);
  part.replaceWith(fresh);
  const freshBoxes = fresh.querySelectorAll(".scroll");
  freshBoxes.forEach((box, i) => (box.scrollLeft = offsets[i] ?? 0));
  if (focused) (freshBoxes[boxes.indexOf(focused)] ?? document.getElementById(focused.id))?.focus({ preventScroll: true });
}

let latest = 0;
let timer = 0;

/**
 * Fetches the live parts again. A part that is live no more, such as a statement
 * that has ended, has changed what the rest of the page shows.
 * @returns {Promise<void>}
 */
async function refresh() {
  const turn = ++latest;
  const began = performance.now();
  const source = document.querySelector("[data-source]")?.dataset.source ?? location.href;
  try {
    if (document.hidden) return;
    const response = await fetch(source);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn !== latest) return;
    // The login has ended, the table is gone, or the user may no longer read it.
    if (response.redirected || [403, 404].includes(response.status)) return location.reload();
    document.getElementById("offline").hidden = response.ok;
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh && !fresh.dataset.live) return location.reload();
      if (fresh) replace(part, fresh);
    }
  } catch {
    document.getElementById("offline").hidden = false;
  } finally {
    // An open tab keeps a slow server busy for a fifth of the time at most.
    if (turn === latest) schedule(Math.max(period(), 4 * (performance.now() - began)));
  }
}

/** @returns {number} the milliseconds that the first live part asks for, or NaN if there is none */
function period() {
  return Number(document.querySelector("[data-live]")?.dataset.live);
}

/**
 * @param {number} delay in milliseconds
 * @returns {void}
 */
function schedule(delay) {
  clearTimeout(timer);
  if (delay) timer = setTimeout(refresh, delay);
}

addEventListener("DOMContentLoaded", () => {
  document.getElementById("theme")?.addEventListener("click", switchTheme);
  schedule(period());
});

addEventListener("input", ({ target: { form } }) => {
  if (form?.dataset.filter !== undefined) {
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    latest++;
    schedule(150);
  }
  // The button runs the statement that was previewed, and not what has been typed since.
  document.getElementById(form?.dataset.guards)?.setAttribute("disabled", "");
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.select();
  }
});
