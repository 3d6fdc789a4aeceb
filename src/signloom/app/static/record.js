// The recording page. What has been recorded lives on the server, so closing the page loses nothing.

/** @import { Project, TrackedFrame } from "./types.js" */
/** @import { Studio } from "./record-take.js" */
import { request, streamCamera } from "./connection.js";
import { button, count, find, make, messageOf } from "./dom.js";
import { recordTake, wait } from "./record-take.js";
import { Stage } from "./stage.js";

/** @typedef {{ sentence: number, replaces?: string }} Task */

const stage = new Stage();
const pauseButton = find("button", "pause");
const nameField = find("input", "name");

/** @type {Project} */
let project;
let signer = "";
/** @type {Task | undefined} Undefined when nothing is left. */
let task;
/** @type {Set<number>} */
const skipped = new Set();
/** @type {Studio | null} While the camera is on. */
let studio = null;
let stopStreaming = () => {};
/** Aborted to give up the take that is under way. */
let turn = new AbortController();
/** @type {(() => Promise<void>) | null} Saves a take that the server has not confirmed yet. */
let saveTake = null;

/** @param {unknown} problem */
function complain(problem) {
  find("p", "problem").textContent = messageOf(problem);
  if (problem) find("p", "problem").scrollIntoView({ block: "nearest" });
}

/** For each sentence, the paths of a signer's takes. */
function takesOf(name = signer) {
  const known = project.signers.find((each) => each.name.toLowerCase() === name.toLowerCase());
  return known?.takes ?? project.sentences.map(() => []);
}

/** @param {string} [name] */
function progressOf(name) {
  const done = takesOf(name).reduce((sum, paths) => sum + Math.min(paths.length, project.takes), 0);
  const all = project.sentences.length * project.takes;
  return { done, all, words: `${done} of ${count(all, "take")} recorded` };
}

/** The whole list is gone through before any sentence is repeated, so that takes differ. */
function nextTask() {
  const counts = takesOf().map((paths, index) => (skipped.has(index) ? Infinity : paths.length));
  const fewest = counts.reduce((one, other) => Math.min(one, other));
  return fewest < project.takes ? { sentence: counts.indexOf(fewest) } : undefined;
}

/** @param {Project} [changed] */
function render(changed = project) {
  project = changed;
  if (signer) renderSession();
  else renderSigners();
  find("div", "welcome").hidden = Boolean(signer);
  find("div", "session").hidden = !signer;
}

function renderSigners() {
  const wanted = `${count(project.sentences.length, "sentence")}, ${count(project.takes, "take")} of each.`;
  find("p", "summary").textContent = `${project.signers.length ? "" : "Nobody yet. "}The list has ${wanted}`;
  find("ul", "signers").replaceChildren(...project.signers.map(({ name, takes }) => {
    const { done, all, words } = progressOf(name);
    const missing = project.sentences.filter((_, index) => takes[index].length < project.takes);
    const choose = () => {
      nameField.value = name;
      find("input", "agreed").focus();
    };
    return make(
      "li",
      { className: "card stack" },
      make("h3", { dir: "auto" }, name),
      make("p", {}, words),
      make("progress", { max: all, value: done, ariaLabel: words }),
      missing.length > 0 && make(
        "details",
        {},
        make("summary", {}, `Still to record: ${count(missing.length, "sentence")}`),
        make("ul", {}, ...missing.map(({ text }) => make("li", { dir: "auto" }, text))),
      ),
      make(
        "div",
        { className: "row" },
        button("Continue", choose, { ariaLabel: `Continue as ${name}` }),
        button("Remove takes", () => removeSigner(name), { className: "danger", ariaLabel: `Remove takes of ${name}` }),
      ),
    );
  }));
}

function renderSession() {
  const { done, all, words } = progressOf();
  const { text, gloss } = task
    ? project.sentences[task.sentence]
    : { text: done < all ? "Skipped sentences are left." : "All done. Thank you!", gloss: "" };
  find("h2", "place").textContent = task ? `Sentence ${task.sentence + 1} of ${project.sentences.length}` : words;
  find("p", "sentence").textContent = text;
  find("p", "gloss").textContent = gloss;
  find("h2", "signer-name").textContent = signer;
  find("p", "done").textContent = words;
  Object.assign(find("progress", "progress"), { max: all, value: done });
  find("button", "skip").disabled = !task;
  pauseButton.disabled = !task && done === all;
  const last = find("section", "last");
  last.hidden = !takesOf().flat().includes(last.dataset.path ?? "");

  const list = find("ol", "list");
  const focused = document.activeElement?.ariaLabel;
  list.replaceChildren(...takesOf().map(listItem));
  [...list.querySelectorAll("button")].find((each) => each.ariaLabel === focused)?.focus();
  const current = list.children[task?.sentence ?? -1];
  if (current instanceof HTMLElement && !list.contains(document.activeElement)) {
    list.scrollTop = current.offsetTop - list.clientHeight / 3;
  }
}

/**
 * @param {string[]} paths
 * @param {number} sentence
 */
function listItem(paths, sentence) {
  const { text } = project.sentences[sentence];
  const recorded = paths.length >= project.takes;
  const watchButtons = paths.map((path, index) => {
    const label = paths.length > 1 ? `Watch ${index + 1}` : "Watch";
    return button(label, () => watch(sentence, path), { ariaLabel: `${label}: ${text}` });
  });
  const recordButton = button("Record", () => run({ sentence }), { ariaLabel: `Record: ${text}` });
  return make(
    "li",
    { className: recorded ? "recorded" : "", ariaCurrent: sentence === task?.sentence ? "step" : null },
    make("span", { dir: "auto" }, text),
    make("div", { className: "row" }, ...watchButtons, !recorded && recordButton),
  );
}

/** @type {Studio["show"]} */
function showPhase(phase, words) {
  stage.element.dataset.phase = phase;
  find("p", "phase").textContent = words;
}

/**
 * Record one take after another, until none is left or the signer pauses.
 * @param {Task} [first]
 */
async function run(first) {
  turn.abort();
  const { signal } = (turn = new AbortController());
  pauseButton.textContent = "Pause";
  pauseButton.classList.remove("primary");
  pauseButton.onclick = () => pause();
  complain("");
  try {
    await saveTake?.();
    signal.throwIfAborted();
    for (task = first ?? nextTask(); task; task = nextTask()) {
      render();
      const ready = studio ?? (await openStudio());
      if (!ready) return;
      const take = await recordTake(ready, project.sentences[task.sentence].text, signal);
      showPhase("saving", "Saving…");
      await (saveTake = saver(task, take))();
      signal.throwIfAborted();
      showPhase("saved", "Saved");
      await wait(1.5, signal);
    }
    render();
    pause();
    find("h2", "place").focus();
  } catch (error) {
    if (signal.aborted) return;
    pause(messageOf(error) + (saveTake ? " The take is still here: “Continue” saves it." : ""));
  }
}

/**
 * @param {Task} task
 * @param {Awaited<ReturnType<typeof recordTake>>} take
 */
function saver({ sentence, replaces = "" }, { file, start, end, warning }) {
  const { text } = project.sentences[sentence];
  const fields = { file, text, signer, replaces, agreed: "true", start: `${start}`, end: `${end}` };
  return async () => {
    const reply = await request("take", fields).catch((error) => {
      if (error.cause === 400 || error.cause === 422) saveTake = null; // It will never be accepted.
      throw error;
    });
    saveTake = null;
    if (signer === fields.signer) signer = reply.signer;
    if (task?.sentence === sentence) task = { sentence }; // A redo is over.
    find("section", "last").dataset.path = reply.path;
    find("p", "last-text").textContent = text;
    find("p", "last-warning").textContent = warning && `Check this take. ${warning}`;
    find("button", "watch-last").onclick = () => watch(sentence, reply.path);
    find("button", "redo-last").onclick = () => run({ sentence, replaces: reply.path });
    render(reply.project);
  };
}

async function openStudio() {
  showPhase("waiting", "Waiting for the camera");
  const camera = await stage.startCamera(pause);
  if (!camera) return null;
  /** @type {(frame: TrackedFrame) => void} */
  let listener = () => {};
  /** @param {{ frame: TrackedFrame }} message */
  const received = ({ frame }) => {
    stage.follow(frame);
    listener(frame);
  };
  stopStreaming = streamCamera(stage.video, project.fps, received, pause).stop;
  const endButton = find("button", "end");
  return (studio = { camera, show: showPhase, endButton, listen: (next) => void (listener = next) });
}

function pause(problem = "") {
  turn.abort();
  stopStreaming();
  stage.clear();
  studio = null;
  showPhase("", "");
  complain(problem);
  pauseButton.textContent = "Continue";
  pauseButton.classList.add("primary");
  pauseButton.onclick = () => {
    if (!task) skipped.clear();
    const stillWanted = task && (task.replaces || takesOf()[task.sentence].length < project.takes);
    run(stillWanted && !saveTake ? task : undefined);
  };
}

/**
 * The value of the button that closes it.
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<string>}
 */
function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/**
 * @param {number} sentence
 * @param {string} path
 */
async function watch(sentence, path) {
  pause();
  const video = find("video", "take");
  find("h2", "watching-title").textContent = project.sentences[sentence].text;
  video.src = path;
  const answer = await ask(find("dialog", "watching"));
  video.pause();
  if (answer === "redo") run({ sentence, replaces: path });
  if (answer === "remove") {
    task = { sentence };
    await request("remove-take", { path }).then(render, complain);
  }
  if (answer) pauseButton.focus();
}

/** @param {string} name */
async function removeSigner(name) {
  /** @type {HTMLElement} */ (document.getElementById("removing-name")).textContent = name;
  if (!(await ask(find("dialog", "removing")))) return;
  await request("remove-signer", { name }).then(render, complain);
  find("h2", "signers-title").focus();
}

find("form", "sign-in").onsubmit = (event) => {
  event.preventDefault();
  signer = nameField.value.normalize().trim().replace(/\s+/g, " ");
  skipped.clear();
  task = nextTask();
  render();
  find("h2", "place").focus();
  run();
};
find("button", "skip").onclick = () => {
  if (task) skipped.add(task.sentence);
  run();
};
find("button", "leave").onclick = async () => {
  pause();
  try {
    await saveTake?.();
    const latest = await request("project");
    signer = "";
    find("form", "sign-in").reset(); // The next person gives their own consent.
    render(latest);
    find("h2", "sign-in-title").focus();
  } catch (error) {
    complain(error);
  }
};
addEventListener("beforeunload", (event) => saveTake && event.preventDefault());

request("project").then((loaded) => {
  render(loaded);
  stage.limbs = project.limbs;
  find("button", "start").disabled = false;
}, complain);
