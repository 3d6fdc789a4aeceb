// The translating page's back end in `signloom serve`: the server does the work.

/** @import { Backend, Reading } from "./types.js" */
import { request, streamCamera } from "./connection.js";

let limits = { collects: false, max_upload_bytes: 0 };

/** @type {Backend} */
export const backend = {
  privacy: "It keeps no video unless you ask it to.",

  async load() {
    return (limits = await request("model"));
  },

  async translate(file, options, signal) {
    // The server checks too, but a browser that is still sending may not read its answer.
    if (file.size > limits.max_upload_bytes) {
      const limit = limits.max_upload_bytes / 1e6;
      throw new Error(`This file is over the limit of ${limit} MB. Choose a shorter clip.`);
    }
    /** @type {Reading} */
    const reading = await request("reading", { ...options, file }, signal);
    for (const cue of limits.collects ? reading.cues : []) {
      const span = { start: String(cue.start_s), end: String(cue.end_s) };
      cue.clip = { file, fields: { ...options, ...span } };
    }
    return reading;
  },

  follow(camera, model, listener) {
    /** @param {any} message */
    function received({ frame, cue, pose_file }) {
      if (frame) return listener.frame(frame);
      // The server keeps nothing of a live sentence. Its poses wait here, in case they are kept.
      if (pose_file) {
        const bytes = Uint8Array.from(atob(pose_file), (character) => character.charCodeAt(0));
        cue.clip = { file: new File([bytes], "camera.pose"), fields: {} };
      }
      listener.cue(cue);
    }
    return streamCamera(camera, model.fps, received, listener.failed);
  },

  async keep({ file, fields }, text, signer) {
    const { path } = await request("keep", { ...fields, file, text, signer, agreed: "true" });
    return () => request("forget", { path });
  },
};
