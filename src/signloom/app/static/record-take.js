// One take with no key pressed: a countdown, the signing, and the rest that ends it.

/** @import { TrackedFrame } from "./types.js" */
import { startRecording } from "./stage.js";

const COUNTDOWN_S = 3;
const LETTERS_READ_A_SECOND = 25;
/** Shorter rests happen within a sentence. */
const REST_S = 1.2;
/** Kept on either side of the signing. */
const MARGIN_S = 0.3;
const NOBODY_SIGNS_S = 15;
/** Advice that was given in this share of the pictures is repeated after the take. */
const OFTEN = 0.3;

/**
 * @typedef {object} Studio
 * @property {MediaStream} camera
 * @property {(listener: (frame: TrackedFrame) => void) => void} listen Replaces the last listener.
 * @property {(phase: string, words: string) => void} show
 * @property {HTMLButtonElement} endButton
 */

/**
 * Rejects if `signal` is aborted, or if nobody signs.
 * @param {Studio} studio
 * @param {string} sentence
 * @param {AbortSignal} signal
 */
export async function recordTake(studio, sentence, signal) {
  studio.show("waiting", "Get into the picture");
  await until(signal, (done) => studio.listen((frame) => frame.points[0] === null || done()));

  const readingS = Math.min(Math.floor(sentence.length / LETTERS_READ_A_SECOND), 6);
  for (let left = COUNTDOWN_S + readingS; left > 1; left--) {
    studio.show("countdown", String(left));
    await wait(1, signal);
  }
  // People begin a little early, so the recorder does too.
  const startedS = now();
  const finish = startRecording(studio.camera);
  try {
    studio.show("countdown", "1");
    await wait(1, signal);
    studio.show("signing", "Sign now");
    const longestS = Math.min(20 + sentence.length / 6, 100);
    const { fromS, toS, warning } = await watchSigning(studio, longestS, signal);
    const start = Math.max(fromS - MARGIN_S - startedS, 0);
    return { file: await finish(), start, end: toS + MARGIN_S - startedS, warning };
  } finally {
    studio.endButton.disabled = true;
    finish();
  }
}

/**
 * Times come from the pictures, not from when their answers arrive, which may be late.
 * @param {Studio} studio
 * @param {number} longestS
 * @param {AbortSignal} signal
 */
async function watchSigning({ listen, endButton }, longestS, signal) {
  const goS = now();
  /** @type {TrackedFrame[]} */
  const frames = [];
  let [fromS, toS, warning] = [Infinity, -Infinity, ""];
  let [unseenFromS, unseenToS] = [Infinity, -Infinity];
  await until(signal, (done) => {
    endButton.disabled = false;
    endButton.onclick = () => {
      [fromS, toS] = [Math.min(fromS, goS), now()];
      done();
    };
    listen((frame) => {
      if (frame.time_s < goS) return;
      // While the machine was too busy to look, the signing may have started or gone on.
      const previousS = frames.at(-1)?.time_s ?? goS;
      if (frame.time_s - previousS > REST_S) {
        [unseenFromS, unseenToS] = [Math.min(unseenFromS, previousS), frame.time_s];
      }
      frames.push(frame);
      // The end is taken anew each time: a rest is known only once it has lasted a while.
      if (frame.signing) [fromS, toS] = [Math.min(fromS, frame.signing[0]), frame.signing[1]];
      if (toS < goS + MARGIN_S) fromS = Infinity; // That was a fidget during the countdown.
      if (fromS < toS) [fromS, toS] = [Math.min(fromS, unseenFromS), Math.max(toS, unseenToS)];
      const lastedS = frame.time_s - goS;
      if (lastedS > longestS) warning = "It was cut off. Rest your hands when you have finished.";
      const over = fromS < toS ? frame.time_s - toS >= REST_S : lastedS > NOBODY_SIGNS_S;
      if (over || warning) done();
    });
  });
  listen(() => {});
  if (fromS > toS) throw new Error("No signing was seen. Choose “Continue” when you are ready.");

  const during = frames.filter(({ time_s }) => fromS <= time_s && time_s <= toS);
  for (const [advice, given] of Map.groupBy(during, (frame) => frame.advice)) {
    if (advice && given.length >= OFTEN * during.length) warning ||= advice;
  }
  return { fromS, toS, warning };
}

const now = () => performance.now() / 1000;

/**
 * @param {number} seconds
 * @param {AbortSignal} signal
 */
export const wait = (seconds, signal) => until(signal, (done) => setTimeout(done, 1000 * seconds));

/**
 * @param {AbortSignal} signal
 * @param {(done: () => void) => void} start
 * @returns {Promise<void>}
 */
function until(signal, start) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", () => reject(signal.reason));
    start(resolve);
  });
}
