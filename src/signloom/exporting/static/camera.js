// Following a camera: poses at the model's rate, from as many pictures as the device can manage.

/** @import { Following, Listener, Model } from "./types.js" */
/** @import { Pose } from "./site-types.js" */
/** @import { Tracker } from "./tracker.js" */
/** @import { Translator } from "./translator.js" */
import { make, messageOf } from "./dom.js";
import { between, shares } from "./poses.js";

/** The device's speed is judged over so long. */
const JUDGED_S = 4;
/** Looking for a sentence's end after every picture would keep a second core busy. */
const READ_EVERY_S = 0.25;

/**
 * @param {HTMLVideoElement} camera
 * @param {Model} model
 * @param {Tracker} tracker
 * @param {Translator} translator
 * @param {Listener} listener
 * @returns {Following}
 */
export function followCamera(camera, { fps, fewest_fps }, tracker, translator, listener) {
  const stream = translator.stream();
  /** @type {Pose[]} */
  const unread = [];
  /** @type {Promise<void> | null} */
  let reading = null;
  let state = "following";

  async function read(isLast = false) {
    for await (const cue of stream(unread.splice(0), isLast)) {
      if (state !== "given up") listener.cue(cue);
    }
    reading = null;
  }

  /** @param {() => void} say */
  function giveUp(say) {
    if (state === "following") say();
    state = "given up";
  }
  /** @param {unknown} error */
  const fail = (error) => giveUp(() => listener.failed(messageOf(error)));

  async function watch() {
    const track = await tracker.follow();
    const picture = make("canvas");
    /** @param {number} timeS */
    async function look(timeS) {
      const [width, height] = [camera.videoWidth || 1, camera.videoHeight || 1];
      Object.assign(picture, { width, height }).getContext("2d")?.drawImage(camera, 0, 0);
      const pose = await track(picture, timeS);
      if (state === "following") listener.frame({ points: shares(pose, { left: 0, top: 0, width, height }) });
      return { pose, timeS };
    }

    if (state !== "following") return;
    let last = await look(0); // The first picture starts the networks, so it is not timed.
    const zeroMs = performance.now();
    const clockS = () => (performance.now() - zeroMs) / 1000;
    /** @type {number[]} */
    let seenS = [];
    for (let step = 1; ; ) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * (step / fps - clockS())));
      if (state !== "following") return;
      const now = await look(Math.max(clockS(), step / fps));
      for (; step / fps <= now.timeS; step++) {
        unread.push(between(last.pose, now.pose, (step / fps - last.timeS) / (now.timeS - last.timeS)));
      }
      last = now;
      seenS = [...seenS, now.timeS].filter((timeS) => timeS > now.timeS - JUDGED_S);
      const missesPictures = now.timeS > JUDGED_S && seenS.length < fewest_fps * JUDGED_S;
      if (missesPictures || unread.length > 2 * JUDGED_S * fps) return giveUp(listener.tooSlow);
      if (unread.length >= READ_EVERY_S * fps) reading ??= read().catch(fail);
    }
  }

  watch()
    .then(() => reading)
    .then(() => (state === "stopped" ? read(true) : undefined))
    .catch(fail);
  return {
    stop() {
      if (state === "following") state = "stopped";
    },
  };
}
