// The translating page's back end in an exported site: this browser does the work.

/** @import { Backend } from "./types.js" */
/** @import { Site } from "./site-types.js" */
import { followCamera } from "./camera.js";
import { download } from "./download.js";
import { readPoses } from "./pose-files.js";
import { subtitles } from "./subtitles.js";
import { Tracker } from "./tracker.js";
import { Translator } from "./translator.js";
import { readVideo } from "./video.js";

/** @type {Site} */
let site;
/** @type {Translator} */
let translator;
/** @type {Tracker} */
let tracker;

/** @type {Backend} */
export const backend = {
  privacy: "Your video never leaves this device, and after one visit the page works offline.",

  async load(progress) {
    if (!isSecureContext) throw new Error("This page works only at an address that starts with https://.");
    const loaded = await download(progress);
    site = loaded.site;
    progress("Starting the translator…", 0);
    translator = await Translator.start(site, loaded.open);
    tracker = new Tracker(site, loaded.open);
    return site.model;
  },

  async translate(file, options, signal, progress) {
    const footage = /\.(pose|npy)$/i.test(file.name)
      ? await readPoses(file, options, site)
      : await readVideo(file, options, site, tracker, signal, progress);
    progress("Translating…", 0);
    const found = await translator.ofFile(footage.poses, "cut" in options, signal);
    const cues = found.filter((cue) => cue.text);
    return {
      cues: cues.length ? found : [],
      reason: found[0]?.reason ?? site.nobody_signs,
      notes: [...footage.notes, ...(cues.length ? site.notes : [])],
      downloads: cues.length ? subtitles(cues, site) : [],
      skeleton: footage.skeleton,
    };
  },

  follow: (camera, model, listener) => followCamera(camera, model, tracker, translator, listener),
};
