// One translated sentence: its doubt, its runners-up, and confirming or correcting it.

/** @import { Cue } from "./types.js" */
import { button, clock, make, messageOf } from "./dom.js";

/** @typedef {(text: string) => Promise<() => Promise<void>>} Keep */

/**
 * @param {Cue} cue
 * @param {{ keep?: Keep, play?: (fromS: number, toS: number) => void }} actions
 */
export function sentenceItem(cue, { keep, play }) {
  const doubtful = cue.doubtful || !cue.text;
  const time = clock(cue.start_s);
  const watch = () => play?.(cue.start_s, cue.end_s);
  return make(
    "li",
    { className: doubtful ? "cue doubtful" : "cue" },
    play && button(time, watch, { className: "time", ariaLabel: `Play from ${time}` }),
    doubtful && make("p", { className: "mark" }, cue.text ? "Doubtful" : "Not understood"),
    cue.text && make("p", { className: "sentence", dir: "auto" }, cue.text),
    doubtful && make("p", {}, cue.reason ?? "This may be wrong."),
    cue.text && make("div", { className: "more" }, cue.alternatives.length > 0 && runnersUp(cue), confidence(cue)),
    keep && feedback(cue, keep),
  );
}

/** @param {Cue} cue */
function confidence({ confidence: share }) {
  return share !== null && make("p", { className: "quiet" }, `Confidence: ${Math.round(100 * share)}%`);
}

/** @param {Cue} cue */
function runnersUp(cue) {
  const items = cue.alternatives.map((text) => make("li", { dir: "auto" }, text));
  const title = make("summary", {}, cue.doubtful ? "It could also be" : "Other readings");
  return make("details", { className: "others", open: cue.doubtful }, title, make("ul", {}, ...items));
}

/**
 * The style sheet shows this only once the visitor has agreed.
 * @param {Cue} cue
 * @param {Keep} keep
 */
function feedback(cue, keep) {
  const box = make("div", { className: "feedback" });
  const problem = make("p", { className: "problem", role: "alert" });

  /** @param {(HTMLElement | "")[]} parts */
  function show(...parts) {
    const hadFocus = box.contains(document.activeElement);
    box.replaceChildren(...parts, problem);
    if (hadFocus) /** @type {HTMLElement} */ (box.querySelector("input, button")).focus();
  }

  /** @param {() => Promise<void>} work */
  async function attempt(work) {
    if (box.ariaBusy) return;
    [box.ariaBusy, problem.textContent] = ["true", ""];
    await work().catch((error) => (problem.textContent = messageOf(error)));
    box.ariaBusy = null;
  }

  /** @param {string} text */
  const save = (text) =>
    attempt(async () => {
      const forget = await keep(text);
      const undo = button("Undo", () => attempt(() => forget().then(ask)));
      show(make("p", { className: "kept", role: "status" }, "Kept as: ", make("bdi", {}, text)), undo);
    });

  function ask() {
    show(cue.text && button("This is right", () => save(cue.text)), button("Correct it", correct));
  }

  function correct() {
    const field = make("input", { value: cue.text, required: true, dir: "auto", maxLength: 1000 });
    field.setAttribute("list", "phrases");
    const choices = cue.alternatives.map((text) => button(text, () => save(text), { dir: "auto" }));
    const form = make(
      "form",
      {},
      make("label", {}, "What did you sign?", field),
      make("div", { className: "row" }, make("button", { className: "primary" }, "Keep"), button("Cancel", ask)),
      choices.length > 0 && make("div", { className: "row" }, make("span", {}, "Or choose:"), ...choices),
    );
    form.onsubmit = (event) => {
      event.preventDefault();
      save(field.value);
    };
    show(form);
    field.select();
  }

  ask();
  return box;
}
