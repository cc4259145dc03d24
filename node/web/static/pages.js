// The keyboard, and keeping an open page honest. A key does what a click on the element with that `data-key` does.
"use strict";

const PULSE_MS = 10000;
const visible = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.offsetParent);
const isTyping = (event) => event.target.matches("input, textarea");
const isPlainKey = (event) => !(isTyping(event) || event.ctrlKey || event.metaKey || event.altKey);

function closeDrops() {
  document.querySelectorAll(".drop[open]").forEach((drop) => (drop.open = false));
}

for (const drop of document.querySelectorAll(".drop")) {
  drop.querySelector("summary").addEventListener("click", (event) => {
    event.preventDefault();
    const opening = !drop.open;
    closeDrops();
    drop.open = opening;
    if (opening) drop.querySelector("textarea")?.focus();
  });
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    closeDrops();
    document.activeElement.blur();
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    // A chord, since a slip, a barcode reader or dictation may well type a letter and Enter.
    if (!event.repeat) document.querySelector(".decision[open] form")?.requestSubmit();
  } else if (isPlainKey(event)) {
    const key = event.key.toLowerCase();
    const target = visible("[data-key]").find((each) => each.dataset.key === key);
    const rows = visible("[data-row]");
    if (target && !event.repeat) {
      event.preventDefault();
      target.matches("input") ? target.focus() : target.click();
    } else if (key === "j" || key === "k") {
      rows[Math.max(rows.indexOf(document.activeElement) + (key === "j" ? 1 : -1), 0)]?.focus();
    }
  }
});

// A page leaves the screen once its login has ended, or the node can no longer vouch for it.
let missed = 0;
async function pulse() {
  const answer = await fetch("/pulse", { signal: AbortSignal.timeout(PULSE_MS) }).catch(() => null);
  missed = answer?.ok ? 0 : missed + 1;
  if (answer?.status === 401 || missed > 6) {
    document.body.replaceChildren();
    location.replace("/login?to=" + location.pathname);
  } else if (answer?.ok) {
    const [count, badge] = [await answer.text(), document.getElementById("open-alerts")];
    if (count !== badge.textContent) document.getElementById("stale")?.removeAttribute("hidden");
    Object.assign(badge, { textContent: count, hidden: count === "0" });
  }
}
setInterval(pulse, PULSE_MS);
document.addEventListener("visibilitychange", () => document.hidden || pulse());
addEventListener("pageshow", (event) => event.persisted && location.reload());
