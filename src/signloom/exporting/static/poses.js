// A pose is x, y, x, y… of `pose/skeleton.py`, in pixels, with NaN where a point is missing.

/** @import { Area, Pose } from "./site-types.js" */

/** A frame that starts this soon after a moment counts as shown at it. */
export const TICK_S = 0.001;
/** Of a file. All its poses are held in memory. */
const LONGEST_MINUTES = 60;

/**
 * The moments 0, 1/fps, 2/fps… that lie within the duration.
 * @param {number} durationS
 * @param {number} fps
 */
export function moments(durationS, fps) {
  if (durationS > 60 * LONGEST_MINUTES) {
    throw new Error(`This page reads up to ${LONGEST_MINUTES} minutes. Choose a shorter clip.`);
  }
  return Array.from({ length: Math.max(1, Math.ceil((durationS - TICK_S) * fps)) }, (_, step) => step / fps);
}

/**
 * A blend of two poses. Where one lacks a point, the nearer decides.
 * @param {Pose} before
 * @param {Pose} after
 * @param {number} share From 0 to 1.
 */
export function between(before, after, share, nearer = share < 0.5 ? before : after) {
  return before.map((value, index) => {
    const blend = value * (1 - share) + after[index] * share;
    return Number.isNaN(blend) ? nearer[index] : blend;
  });
}

/**
 * As the page draws it.
 * @param {Pose} pose
 * @param {Area} area
 */
export function shares(pose, { left, top, width, height }) {
  return pose.map((value, index) => (index % 2 ? (value - top) / height : (value - left) / width));
}
