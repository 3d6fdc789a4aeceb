// Holistic's points from a .pose or .npy file. Whatever `signloom translate` would have to guess
// from the shape of the body, the visitor is asked for.

/** @import { FileOptions } from "./types.js" */
/** @import { Footage, Pose, Site } from "./site-types.js" */
import { between, moments } from "./poses.js";

/**
 * @typedef {object} Recording
 * @property {number} frames
 * @property {number} fps 0 if the file does not say.
 * @property {number[] | null} size Of the picture.
 * @property {number[]} places Where each of the skeleton's points is in the file, or -1.
 * @property {(frame: number, place: number) => number[]} point
 */

const CONVERT = "Convert it with `signloom extract`.";

/**
 * @param {File} file
 * @param {FileOptions} options
 * @param {Site} site
 * @returns {Promise<Footage>}
 */
export async function readPoses(file, options, site) {
  if (options.crop) throw new Error("This page crops only video.");
  const [, layout, ...size] = /^(.*?)[@\s]*(?:(?<![\w-])(\d+)\s*[x×:]\s*(\d+))?$/.exec(options.layout?.trim() ?? "") ?? [];
  const bytes = new DataView(await file.arrayBuffer());
  let recording, stored;
  try {
    recording = /\.pose$/i.test(file.name) ? readPose(bytes, site) : readArray(bytes, layout.toLowerCase(), site);
    if (!recording.frames) throw new Error("The file holds no frames.");
    stored = posesOf(recording);
  } catch (cause) {
    throw cause instanceof RangeError ? new Error("The file is damaged or cut short.", { cause }) : cause;
  }
  toPixels(stored, size[0] ? size.map(Number) : recording.size);

  const fps = recording.fps || Number(options.fps?.replace(",", ".") ?? site.assumed_fps);
  if (!(fps >= 1 && fps <= 1000)) throw new Error("The frames a second must be from 1 to 1000.");
  const poses = moments(stored.length / fps, site.model.fps).map((timeS) => {
    const place = Math.min(Math.round(1000 * timeS * fps) / 1000, stored.length - 1);
    const [before, share] = [Math.floor(place), place % 1];
    const nearer = share === 0.5 ? before + (before % 2) : Math.round(place); // As NumPy rounds.
    return between(stored[before], stored[Math.ceil(place)], share, stored[nearer]);
  });
  const notes = recording.fps || options.fps ? [] : [`The file states no frame rate, so ${fps} a second is assumed.`];
  return { poses, skeleton: { fps: site.model.fps, aspect: null, frames: poses }, notes };
}

/**
 * Versions 0.1 and 0.2 of pose-format.
 * @param {DataView} bytes
 * @param {Site} site
 * @returns {Recording}
 */
function readPose(bytes, site) {
  let at = 4;
  const short = () => bytes.getUint16((at += 2) - 2, true);
  function text() {
    const length = short();
    return new TextDecoder().decode(new Uint8Array(bytes.buffer, (at += length) - length, length));
  }
  const version = bytes.getFloat32(0, true).toFixed(3);
  if (version !== "0.100" && version !== "0.200") throw new Error("The file is damaged, or is no .pose file.");
  const [width, height, , components] = [short(), short(), short(), short()];
  /** @type {string[]} */
  const names = [];
  let axes = 0;
  for (let component = 0; component < components; component++) {
    const [name, format, points, limbs, colours] = [text(), text(), short(), short(), short()];
    for (let point = 0; point < points; point++) names.push(`${site.pose_components[name]} ${text()}`);
    axes = Math.max(axes, format.length - 1);
    at += 4 * limbs + 6 * colours;
  }
  const places = site.skeleton.map(([part, name]) => names.indexOf(`${part} ${name}`));
  if (places.every((place) => place < 0)) throw new Error(`These points are not Holistic’s. ${CONVERT}`);

  const isOld = version === "0.100";
  const fps = isOld ? bytes.getUint16(at, true) : Number(bytes.getFloat32(at, true).toPrecision(7));
  const statedFrames = isOld ? 0 : bytes.getUint32(at + 4, true);
  at += isOld ? 4 : 8;
  if (short() > 1) throw new Error(`The file holds several people. ${CONVERT}`);
  // The old version's count overflows in a long file.
  const frames = isOld ? Math.floor((bytes.byteLength - at) / (4 * names.length * (axes + 1))) : statedFrames;
  /** @param {number} index */
  const value = (index) => bytes.getFloat32(at + 4 * index, true);
  /** @type {Recording["point"]} */
  function point(frame, place) {
    const index = frame * names.length + place;
    return value(frames * names.length * axes + index) > 0 ? [value(index * axes), value(index * axes + 1)] : [0, 0];
  }
  return { frames, fps, size: Math.min(width, height) > 1 ? [width, height] : null, places, point };
}

/**
 * @param {DataView} bytes
 * @param {string} layout
 * @param {Site} site
 * @returns {Recording}
 */
function readArray(bytes, layout, site) {
  const start = 10 + bytes.getUint16(8, true);
  const header = new TextDecoder().decode(new Uint8Array(bytes.buffer, 10, start - 10));
  const found = /'<f([248])', 'fortran_order': False, 'shape': \((\d+), (\d+), ([234])\)/.exec(header);
  if (!found) throw new Error(`This page reads arrays of frames by points by 2 to 4 values. ${CONVERT}`);
  const [, itemBytes, frames, points, axes] = found.map(Number);
  const fitting = Object.keys(site.layouts).filter((name) => site.layouts[name].points === points);
  if (!fitting.length) throw new Error(`These points are not Holistic’s. ${CONVERT}`);
  if (layout ? !fitting.includes(layout) : fitting.length > 1) {
    throw new Error(`In the options, set the layout to ${fitting.join(" or ")}, and choose the file again.`);
  }
  const get = itemBytes === 2 ? bytes.getFloat16 : itemBytes === 4 ? bytes.getFloat32 : bytes.getFloat64;
  /** @type {Recording["point"]} */
  const point = (frame, place) =>
    [0, 1].map((axis) => get.call(bytes, start + itemBytes * ((frame * points + place) * axes + axis), true));
  return { frames, fps: 0, size: null, places: site.layouts[layout || fitting[0]].places, point };
}

/** @param {Recording} recording */
function posesOf({ frames, places, point }) {
  return Array.from({ length: frames }, (_, frame) => {
    const pose = new Float32Array(2 * places.length).fill(NaN);
    places.forEach((place, index) => {
      const [x, y] = place < 0 ? [0, 0] : point(frame, place);
      if (Number.isFinite(x + y) && (x || y)) pose.set([x, y], 2 * index);
    });
    return pose;
  });
}

/**
 * Holistic gives x as a fraction of the picture's width, and y of its height.
 * @param {Pose[]} poses
 * @param {number[] | null} size
 */
function toPixels(poses, size) {
  const values = poses.flatMap((pose) => pose.find(Number.isFinite) ?? []);
  if (values.filter((value) => value > 0 && value < 1).length <= 0.7 * values.length) return;
  if (!size) {
    throw new Error("The points are fractions of a picture. In the options, end the layout with its size, such as @1280x720.");
  }
  for (const pose of poses) pose.forEach((value, index) => (pose[index] = value * size[index % 2]));
}
