// From pictures to poses, with MediaPipe Holistic's own build for browsers.

/** @import { Open, Pose, Site } from "./site-types.js" */
import { make } from "./dom.js";
import { address } from "./download.js";

const FOLDER = "holistic/";
const RESULTS = {
  body: "poseLandmarks",
  face: "faceLandmarks",
  left_hand: "leftHandLandmarks",
  right_hand: "rightHandLandmarks",
};

export class Tracker {
  #site;
  #open;
  /** @type {Promise<any> | undefined} It takes seconds to start, and pose files do not need it. */
  #holistic;
  /** @type {Promise<unknown>} It takes one picture at a time. */
  #turn = Promise.resolve();
  /** Its clock may never run backwards. */
  #lastMs = 0;

  /**
   * @param {Site} site
   * @param {Open} open
   */
  constructor(site, open) {
    this.#site = site;
    this.#open = open;
  }

  /**
   * Forget the last signer. The result gives the pose in each picture of a new clip or camera.
   * @returns {Promise<(picture: HTMLCanvasElement, timeS: number) => Promise<Pose>>}
   */
  async follow() {
    const holistic = await (this.#holistic ??= this.#start());
    await this.#turn;
    holistic.reset();
    const zeroMs = this.#lastMs + 1000;
    return (picture, timeS) => {
      const pose = this.#turn.then(() => this.#track(holistic, picture, zeroMs + 1000 * timeS));
      this.#turn = pose.catch(() => {});
      return pose;
    };
  }

  /**
   * @param {any} holistic
   * @param {HTMLCanvasElement} image
   * @param {number} timeMs
   */
  async #track(holistic, image, timeMs) {
    const pose = new Float32Array(2 * this.#site.skeleton.length).fill(NaN);
    holistic.onResults((/** @type {any} */ results) => {
      this.#site.skeleton.forEach(([part, , place], index) => {
        const point = results[RESULTS[part]]?.[place];
        if (point) pose.set([point.x * image.width, point.y * image.height], 2 * index);
      });
      results.image?.close?.();
    });
    this.#lastMs = Math.max(Math.round(timeMs), this.#lastMs + 1);
    try {
      // Its own `send` takes the time from the wall clock, and would smooth a file by that.
      await holistic.h.send({ image }, this.#lastMs);
    } catch (cause) {
      throw new Error("This browser could not find poses. Load the page again, or try another.", { cause });
    }
    return pose;
  }

  async #start() {
    const graphics = make("canvas").getContext("webgl2");
    if (!graphics) throw new Error("This browser cannot find poses in video, as it has no WebGL 2.");
    await new Promise((onload, failed) => {
      const onerror = () => failed(new Error("A part of the translator is missing. Load the page again."));
      document.head.append(make("script", { src: address(`${FOLDER}holistic.js`), onload, onerror }));
    });
    /** @type {Record<string, string>} */
    const located = {};
    for (const path of Object.keys(this.#site.files)) {
      const name = path.replace(/\.gzip$/, "");
      if (!name.startsWith(FOLDER)) continue;
      located[name] = name.endsWith(".js") ? address(name) : URL.createObjectURL(await this.#open(name));
    }
    const locateFile = (/** @type {string} */ name) => located[FOLDER + name];
    const holistic = new (/** @type {any} */ (window).Holistic)({ locateFile });
    // Without a graphics chip, the networks are many times faster on the processor than in WebGL.
    const renderer = graphics.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL;
    const isEmulated = /SwiftShader|llvmpipe|Basic Render/.test(graphics.getParameter(renderer ?? graphics.RENDERER));
    if (isEmulated) holistic.setOptions({ useCpuInference: true });
    await holistic.initialize();
    return holistic;
  }
}
