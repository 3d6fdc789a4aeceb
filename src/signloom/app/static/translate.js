// The translating page. Its back end, whichever that is, is `backend.js`.

/** @import { Cue, FileOptions, Model, Progress, Reading } from "./types.js" */
import { showAbout } from "./about.js";
import { backend } from "./backend.js";
import { find, make, messageOf } from "./dom.js";
import { showFile } from "./player.js";
import { sentenceItem } from "./sentence.js";
import { Stage, startRecording } from "./stage.js";

const LIVE_SENTENCES_SHOWN = 30;
const LONGEST_RECORDING_MS = 2 * 60_000;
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
/** A device that could not keep up records from then on, so that it loses no more signing. */
let isTooSlow = false;
/** A visitor may choose a file before the model has loaded. */
let hasStarted = false;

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
  hasStarted = true;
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
 * @param {Model} model
 * @param {ReturnType<typeof showFile>} [play]
 */
function item(cue, model, play) {
  const { clip } = cue;
  const { keep } = backend;
  const signer = find("input", "signer");
  const shown = model.calibrated ? cue : { ...cue, confidence: null };
  return sentenceItem(shown, { play, keep: clip && keep && ((text) => keep(clip, text, signer.value)) });
}

async function useCamera() {
  const signal = startJob("Translation");
  let stopUsing = () => {};
  signal.addEventListener("abort", () => stopUsing());
  /** @param {string} [problem] */
  const stop = (problem) => {
    if (signal.aborted) return;
    stopUsing();
    cameraOff();
    if (problem) fail(problem);
    else say("The camera is off.");
  };

  /** @param {MediaStream} stream */
  function record(stream) {
    const finish = startRecording(stream);
    // As when live, each pause ends a sentence, so reaching for the button is not part of one.
    const translate = async () => translateFile(await finish(), { cut: "true" });
    const limit = setTimeout(translate, LONGEST_RECORDING_MS);
    stopUsing = () => clearTimeout(limit);
    stage.draw([], 1);
    stage.element.dataset.shows = "recording";
    setCameraButton("Stop and translate", translate);
    const why = isTooSlow ? "This device is too slow to translate live, so it records." : "Recording.";
    say(`${why} Sign now, then choose “Stop and translate”.`);
  }

  /**
   * @param {MediaStream} stream
   * @param {Model} model
   */
  function follow(stream, model) {
    let isStarting = true;
    list.className = "live";
    say("Getting ready…", 0);
    stopUsing = backend.follow(stage.video, model, {
      frame(frame) {
        if (isStarting && !signal.aborted && finishCamera) say("Sign a sentence, then rest your hands.");
        isStarting = false;
        stage.follow(frame);
      },
      cue(cue) {
        if (signal.aborted) return;
        list.prepend(item(cue, model));
        list.children[LIVE_SENTENCES_SHOWN]?.remove();
      },
      failed: stop,
      tooSlow() {
        isTooSlow = true;
        record(stream);
      },
    }).stop;
  }

  try {
    const model = await loaded;
    if (signal.aborted) return;
    setCameraButton("Stop the camera", stop);
    say("Waiting for the camera. Your browser may ask you to allow it.");
    const stream = await stage.startCamera(stop);
    if (stream && model.reads === "poses" && !isTooSlow) follow(stream, model);
    else if (stream) record(stream);
  } catch (error) {
    stop(messageOf(error));
  }
}

/**
 * @param {File} file
 * @param {FileOptions} fields
 */
async function translateFile(file, fields) {
  const name = make("bdi", {}, file.name);
  const signal = startJob("Translation of ", name);
  try {
    say("Translating…", 0);
    const model = await loaded;
    /** @type {Progress} */
    const progress = (text, share) => void (signal.aborted || say(text, share));
    const reading = await backend.translate(file, fields, signal, progress);
    if (!signal.aborted) showReading(file, reading, model, signal);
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
 * @param {Model} model
 * @param {AbortSignal} signal
 */
function showReading(file, { cues, reason, notes, downloads, skeleton }, model, signal) {
  const middleS = cues.length ? (cues[0].start_s + cues[0].end_s) / 2 : 0;
  const play = skeleton ? showFile(stage, file, skeleton, middleS) : undefined;
  fail(cues.length ? "" : (reason ?? "No signing was found."));
  list.className = cues.length > 1 ? "timed" : "";
  list.replaceChildren(...cues.map((cue) => item(cue, model, cues.length > 1 ? play : undefined)));
  const links = downloads.map(({ label, suffix, text }) => {
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(href));
    return make("a", { href, download: file.name.replace(/\.[^.]*$/, "") + suffix }, label);
  });
  extras.replaceChildren(
    ...notes.map((note) => make("p", { className: "quiet" }, `Note: ${note}`)),
    links.length ? make("p", { className: "row downloads" }, make("span", {}, "Download subtitles"), ...links) : "",
  );
}

cameraButton.onclick = () => (finishCamera ?? useCamera)();
chooser.onchange = () => {
  const file = chooser.files?.[0];
  chooser.value = ""; // Or choosing the same file again, with other options, would do nothing.
  if (!file) return;
  const filled = [...new FormData(options)].filter(([, value]) => value);
  options.reset();
  translateFile(file, Object.fromEntries(filled.map(([name, value]) => [name, String(value)])));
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

find("span", "privacy").textContent = backend.privacy;
const loaded = backend.load(say);
loaded.then(
  (model) => {
    stage.limbs = model.limbs;
    showAbout(model);
    cameraButton.hidden = model.reads === "features";
    find("section", "collect").hidden = !model.collects;
    if (!hasStarted) say("The sentence will appear here.");
  },
  (error) => fail(messageOf(error)),
);
