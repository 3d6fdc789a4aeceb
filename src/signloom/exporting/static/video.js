// A video file as poses. It is decoded frame by frame, so a slow device misses none.

/** @import { FileOptions, Progress } from "./types.js" */
/** @import { Area, Footage, Site } from "./site-types.js" */
/** @import { Tracker } from "./tracker.js" */
import { address } from "./download.js";
import { TICK_S, moments, shares } from "./poses.js";

const UNREADABLE = "This browser cannot read the file as video. Choose an MP4, MOV or WebM file, or poses.";

/**
 * @param {File} file
 * @param {FileOptions} options
 * @param {Site} site
 * @param {Tracker} tracker
 * @param {AbortSignal} signal
 * @param {Progress} progress
 * @returns {Promise<Footage>}
 */
export async function readVideo(file, options, site, tracker, signal, progress) {
  const { ALL_FORMATS, BlobSource, CanvasSink, Input } = await import(address("mediabunny/mediabunny.js"));
  const input = new Input({ source: new BlobSource(file), formats: ALL_FORMATS });
  try {
    const { video, width, height, firstS, endS } = await probe(input).catch(unreadable);
    const crop = cropOf(options.crop, width, height);
    const scale = Math.min(1, site.longest_side_px / Math.max(crop.width, crop.height));
    const sink = new CanvasSink(video, { crop, width: Math.round(crop.width * scale), poolSize: 2 });
    const timesS = moments(endS, site.model.fps);
    const pictures = sink.canvasesAtTimestamps(timesS.map((timeS) => Math.max(timeS + TICK_S, firstS)));

    progress("Finding the signer’s hands…", 0);
    const track = await tracker.follow();
    const poses = [];
    for (const timeS of timesS) {
      const { value: picture } = await pictures.next().catch(unreadable);
      signal.throwIfAborted();
      poses.push(await track(picture?.canvas ?? unreadable(), timeS));
      progress("Finding the signer’s hands…", poses.length / timesS.length);
      await breathe();
    }
    const area = { left: -crop.left * scale, top: -crop.top * scale, width: width * scale, height: height * scale };
    const frames = poses.map((pose) => shares(pose, area));
    return { poses, skeleton: { fps: site.model.fps, aspect: width / height, frames }, notes: [] };
  } finally {
    input.dispose();
  }
}

/** @param {any} input */
async function probe(input) {
  const video = await input.getPrimaryVideoTrack();
  if (!(await video.canDecode())) throw new Error(await video.getCodec());
  const [width, height] = [await video.getDisplayWidth(), await video.getDisplayHeight()];
  return { video, width, height, firstS: await video.getFirstTimestamp(), endS: await video.computeDuration() };
}

/**
 * @param {unknown} [cause]
 * @returns {never}
 */
function unreadable(cause) {
  throw new Error(UNREADABLE, { cause });
}

/**
 * @param {string | undefined} text
 * @param {number} wholeWidth
 * @param {number} wholeHeight
 * @returns {Area}
 */
function cropOf(text, wholeWidth, wholeHeight) {
  const numbers = text?.split(",").map(Number) ?? [0, 0, wholeWidth, wholeHeight];
  const [left, top, width, height] = numbers;
  const isWhole = numbers.length === 4 && numbers.every((number) => Number.isInteger(number) && number >= 0);
  if (!(isWhole && width && height && left + width <= wholeWidth && top + height <= wholeHeight)) {
    throw new Error(`The crop must be X,Y,WIDTH,HEIGHT in pixels, within ${wholeWidth} by ${wholeHeight}.`);
  }
  return { left, top, width, height };
}

/** Let the page draw and answer. A timer would crawl in a tab that is out of sight. */
function breathe() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
}
