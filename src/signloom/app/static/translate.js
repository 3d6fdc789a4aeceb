// The translating page. Its back end, whichever that is, is `backend.js`.

/** @import { Cue, Progress, Reading } from "./types.js" */
import { showAbout } from "./about.js";
import { backend } from "./backend.js";
import { find, make, messageOf } from "./dom.js";
import { showFile } from "./player.js";
import { sentenceItem } from "./sentence.js";
import { Stage, startRecording } from "./stage.js";

const LIVE_SENTENCES_SHOWN = 30;
const CONSENT_LASTS_MS = 5 * 60_000;

const stage = new Stage();
const cameraButton = find("button", "camera");
const chooser = find("input", "file");
const options = find("form", "options");
const agreed = find("input", "agreed");
const list = find("ol", "sentences");
const extras = find("div", "extras");

/** Aborted when the visitor starts something else, so that no late answer is shown. */
let job = new AbortController();
/** @type {(() => void) | null} What the camera's button does while the camera is on. */
let finishCamera = null;

/** @type {Progress} */
function say(text, share) {
  const bar = find("progress", "progress");
  find("p", "status").textContent = text;
  bar.hidden = share === undefined;
  if (share) bar.value = share;
  else bar.removeAttribute("value");
}

/** @param {string} message */
function fail(message) {
  say("");
  find("p", "problem").textContent = message;
}

/**
 * Turn the camera off, and take the last answer away.
 * @param {(Node | string)[]} title
 */
function startJob(...title) {
  job.abort();
  job = new AbortController();
  cameraOff();
  find("h2", "result-title").replaceChildren(...title);
  list.replaceChildren();
  extras.replaceChildren();
  fail("");
  return job.signal;
}

function cameraOff() {
  stage.clear();
  setCameraButton("Start the camera", null);
}

/**
 * @param {string} label
 * @param {typeof finishCamera} finish
 */
function setCameraButton(label, finish) {
  finishCamera = finish;
  cameraButton.textContent = label;
  cameraButton.classList.toggle("primary", !finish);
}

/**
 * @param {Cue} cue
 * @param {ReturnType<typeof showFile>} [play]
 */
function item(cue, play) {
  const { clip } = cue;
  const { keep } = backend;
  const signer = find("input", "signer");
  return sentenceItem(cue, { play, keep: clip && keep && ((text) => keep(clip, text, signer.value)) });
}

/** @param {string} note */
const noteItem = (note) => make("p", { className: "quiet" }, `Note: ${note}`);

async function useCamera() {
  const signal = startJob("Translation");
  let stopFollowing = () => {};
  signal.addEventListener("abort", () => stopFollowing());
  /** @param {string} [problem] */
  const stop = (problem) => {
    if (signal.aborted) return;
    stopFollowing();
    cameraOff();
    if (problem) fail(problem);
    else say("The camera is off.");
  };
  /**
   * @param {MediaStream} stream
   * @param {string} why
   */
  const recordInstead = (stream, why) => {
    const finish = startRecording(stream);
    stage.draw([], 1);
    setCameraButton("Stop and translate", async () => translateFile(await finish()));
    say(`${why} Sign now, then choose “Stop and translate”.`);
  };

  try {
    const model = await loaded;
    if (signal.aborted) return;
    setCameraButton("Stop the camera", stop);
    say("Waiting for the camera. Your browser may ask you to allow it.");
    const stream = await stage.startCamera(stop);
    if (!stream) return;
    if (model.reads !== "poses") return recordInstead(stream, "Recording.");
    list.className = "live";
    say("Sign a sentence, then rest your hands.");
    const following = backend.follow(stage.video, model, {
      frame: (frame) => stage.follow(frame),
      cue(cue) {
        if (signal.aborted) return;
        list.prepend(item(cue));
        extras.replaceChildren(...model.notes.map(noteItem));
        list.children[LIVE_SENTENCES_SHOWN]?.remove();
      },
      failed: stop,
      tooSlow: () => recordInstead(stream, "This device is too slow to translate live, so it records."),
    });
    stopFollowing = () => following.stop();
  } catch (error) {
    stop(messageOf(error));
  }
}

/** @param {File} file */
async function translateFile(file) {
  const name = make("bdi", {}, file.name);
  const signal = startJob("Translation of ", name);
  const filled = [...new FormData(options)].filter(([, value]) => value);
  const fields = Object.fromEntries(filled.map(([name, value]) => [name, String(value)]));
  options.reset();
  try {
    say("Translating…", 0);
    await loaded;
    /** @type {Progress} */
    const progress = (text, share) => void (signal.aborted || say(text, share));
    const reading = await backend.translate(file, fields, signal, progress);
    if (!signal.aborted) showReading(file, reading, signal);
  } catch (error) {
    if (!signal.aborted) fail(messageOf(error));
  }
  if (!signal.aborted && !list.children.length) {
    find("h2", "result-title").replaceChildren("No translation of ", name);
  }
}

/**
 * @param {File} file
 * @param {Reading} reading
 * @param {AbortSignal} signal
 */
function showReading(file, { cues, reason, notes, downloads, skeleton }, signal) {
  const middleS = cues.length ? (cues[0].start_s + cues[0].end_s) / 2 : 0;
  const play = skeleton ? showFile(stage, file, skeleton, middleS) : undefined;
  fail(cues.length ? "" : (reason ?? "No signing was found."));
  list.className = cues.length > 1 ? "timed" : "";
  list.replaceChildren(...cues.map((cue) => item(cue, cues.length > 1 ? play : undefined)));
  const links = downloads.map(({ label, suffix, text }) => {
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(href));
    return make("a", { href, download: file.name.replace(/\.[^.]*$/, "") + suffix }, label);
  });
  extras.replaceChildren(
    ...notes.map(noteItem),
    links.length ? make("p", { className: "row downloads" }, make("span", {}, "Download subtitles"), ...links) : "",
  );
}

cameraButton.onclick = () => (finishCamera ?? useCamera)();
chooser.onchange = () => {
  const file = chooser.files?.[0];
  chooser.value = ""; // Or choosing the same file again, with other options, would do nothing.
  if (file) translateFile(file);
};
options.onsubmit = (event) => event.preventDefault();
agreed.onchange = () => document.body.classList.toggle("agreed", agreed.checked);

// At a counter the page stays open. The next visitor must not inherit a name and a consent.
let forgetVisitor = 0;
for (const use of ["click", "keydown"]) {
  addEventListener(use, () => {
    clearTimeout(forgetVisitor);
    forgetVisitor = setTimeout(() => {
      find("input", "signer").value = "";
      if (agreed.checked) agreed.click();
    }, CONSENT_LASTS_MS);
  });
}

const loaded = backend.load(say);
loaded.then(
  (model) => {
    stage.limbs = model.limbs;
    showAbout(model);
    cameraButton.hidden = model.reads === "features";
    find("section", "collect").hidden = !model.collects;
    if (!find("h2", "result-title").querySelector("bdi")) say("The sentence will appear here.");
  },
  (error) => fail(messageOf(error)),
);
