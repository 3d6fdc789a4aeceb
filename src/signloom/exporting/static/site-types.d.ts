import type { Model, Skeleton } from "./types.js";

/** site.json, which `exporting/site.py` writes. */
export interface Site {
  model: Model;
  /** The text for each number in the graph's `sentences`, and in its `reason`. */
  pieces: string[];
  reasons: (string | null)[];
  sentences_shown: number;
  notes: string[];
  /** Each point's part, its name, and its place in that part as Holistic gives it. */
  skeleton: ["body" | "face" | "left_hand" | "right_hand", string, number][];
  longest_side_px: number;
  pose_components: Record<string, string>;
  layouts: Record<string, { points: number; places: number[] }>;
  assumed_fps: number;
  pause_frames: number;
  /** A long file is taken in by so many frames at a time. */
  piece_frames: number;
  /** A longer file is cut into sentences. */
  longest_s: number;
  /** Whether the model can tell where a sentence ends without a pause. */
  finds_ends: boolean;
  nobody_signs: string;
  subtitles: { doubt_mark: string; inside_syntax: string; empty_tag: string };
  files: Record<string, { bytes: number; hash: string }>;
}

/** One of the site's files, unpacked. */
export type Open = (name: string) => Promise<Blob>;

export type Pose = Float32Array;

export interface Area {
  left: number;
  top: number;
  width: number;
  height: number;
}

/** A file's poses at the model's rate. */
export interface Footage {
  poses: Pose[];
  skeleton: Skeleton;
  notes: string[];
}
