// Looking at films: the next prior, enlarging, window and level. Nothing here reaches the node.
"use strict";

const lightbox = document.querySelector("main");
const PLAIN_LOOK = { window: 1, level: 1, inverted: 0 };
const look = { ...PLAIN_LOOK };
const stacks = () => [...lightbox.querySelectorAll(".stack")].filter((each) => !each.closest("[hidden]"));
const enlarged = () => lightbox.querySelector(".enlarged");

function setLook(changes) {
  Object.entries(Object.assign(look, changes)).forEach(([name, value]) => lightbox.style.setProperty("--" + name, value));
}

function turn(stack) {
  const figures = [...(stack?.children ?? [])];
  const next = (figures.findIndex((figure) => !figure.hidden) + 1) % figures.length;
  figures.forEach((figure, place) => (figure.hidden = place !== next));
}

function enlarge(stack) {
  enlarged()?.classList.remove("enlarged");
  stack?.classList.add("enlarged");
}

function flip(step) {
  const all = stacks();
  if (enlarged()) enlarge(all.at((all.indexOf(enlarged()) + step) % all.length));
}

const FILM_KEYS = {
  b: () => lightbox.classList.toggle("unboxed"),
  i: () => setLook({ inverted: 1 - look.inverted }),
  r: () => setLook(PLAIN_LOOK),
  p: () => turn(stacks().find((each) => each.matches(".priors"))),
  e: () => enlarge(enlarged() ? null : stacks().find((each) => each.matches(".own"))),
  arrowleft: () => flip(-1),
  arrowright: () => flip(1),
  escape: () => enlarge(null),
};
document.addEventListener("keydown", (event) => isPlainKey(event) && FILM_KEYS[event.key.toLowerCase()]?.());

for (const summary of document.querySelectorAll("summary")) {
  summary.addEventListener("click", () => enlarge(null));
}
for (const button of lightbox.querySelectorAll(".turn")) {
  button.addEventListener("click", () => turn(button.closest(".stack")));
}

const here = lightbox.querySelector(".timeline .here");
here?.parentElement.scrollBy(Math.min(here.getBoundingClientRect().left - innerWidth / 3, 0), 0);

const disputed = lightbox.querySelector(".report mark");
disputed?.offsetParent?.scrollTo(0, disputed.offsetTop - disputed.offsetParent.clientHeight / 2);

const parts = [...lightbox.querySelectorAll(".parts button")];
parts.forEach((button, chosen) =>
  button.addEventListener("click", () => {
    enlarge(null);
    parts.forEach((each) => (each.ariaCurrent = each === button ? "true" : null));
    lightbox.querySelectorAll(".comparison").forEach((each, place) => (each.hidden = place !== chosen));
  }),
);

for (const picture of lightbox.querySelectorAll(".stack svg")) {
  let travelled = 0;
  const scaled = (value, pixels) => Math.min(Math.max(value * Math.exp(-pixels / 400), 0.3), 5);
  picture.addEventListener("pointerdown", (event) => {
    travelled = 0;
    picture.setPointerCapture(event.pointerId);
  });
  picture.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1) return;
    travelled += Math.abs(event.movementX) + Math.abs(event.movementY);
    if (travelled > 4) setLook({ window: scaled(look.window, event.movementX), level: scaled(look.level, event.movementY) });
  });
  picture.addEventListener("click", () => travelled > 4 || enlarge(enlarged() ? null : picture.closest(".stack")));
}
