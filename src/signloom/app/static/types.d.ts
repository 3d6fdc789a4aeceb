/** What the translating page needs from `backend.js`. Another back end replaces only that file. */
export interface Backend {
  /** What becomes of a visitor's video, in plain words. */
  privacy: string;
  /** Called once. Errors thrown anywhere here are shown as they are, so they are plain words. */
  load(progress: Progress): Promise<Model>;
  translate(file: File, options: FileOptions, signal: AbortSignal, progress: Progress): Promise<Reading>;
  /** Take pictures from a playing camera until stopped. */
  follow(camera: HTMLVideoElement, model: Model, listener: Listener): Following;
  /** Store a clip with its right sentence, and return a way to take that back. */
  keep?(clip: Clip, text: string, signer: string): Promise<() => Promise<void>>;
}

/** `share` runs from 0 to 1, where it is known. */
export type Progress = (text: string, share?: number) => void;

/** Made by `app/about.py`. */
export interface Model {
  sign_language: string | null;
  subject: string | null;
  /** 0 where the corpus did not name them. */
  signers: number;
  clips: number;
  /** The percentage of whole sentences that were right on people it had not seen. */
  new_signers: { exact: number; signers: number; clips: number } | null;
  /** Whether its confidence was fitted to held-out clips. If not, the page shows no percentage. */
  calibrated: boolean;
  examples: string[];
  phrases: string[];
  /** Poses are translated live. For video, the camera records a clip first. */
  reads: "poses" | "video" | "features";
  /** How many pictures a second it needs. */
  fps: number;
  /** With fewer, the machine is too slow. */
  fewest_fps: number;
  limbs: Limb[];
  collects: boolean;
}

/** Two indices into `Points`, and a CSS colour. */
export type Limb = [number, number, string];

/** x, y, x, y… of `pose/skeleton.py`, as shares of the picture's sides. Null or NaN if missing. */
export type Points = ArrayLike<number | null>;

export interface Frame {
  points: Points;
  /** What the signer should change in order to be seen. */
  advice?: string | null;
}

export interface Cue {
  start_s: number;
  end_s: number;
  /** Empty where signing got no sentence. */
  text: string;
  confidence: number | null;
  doubtful: boolean;
  reason: string | null;
  alternatives: string[];
  /** Only where the back end can keep it. */
  clip?: Clip;
}

/** A file, with the options and the span that give one sentence's signing. */
export interface Clip {
  file: File;
  fields: Record<string, string>;
}

/** The filled fields of the options form: cut, crop, layout and fps. */
export type FileOptions = Record<string, string>;

export interface Reading {
  cues: Cue[];
  /** Why there are no cues. */
  reason: string | null;
  notes: string[];
  downloads: { label: string; suffix: string; text: string }[];
  skeleton: Skeleton | null;
}

export interface Skeleton {
  fps: number;
  /** The picture's width over its height. With no picture it is null, and points have any unit. */
  aspect: number | null;
  frames: Points[];
}

export interface Listener {
  frame(frame: Frame): void;
  cue(cue: Cue): void;
  /** Following has ended. The page turns the camera off and shows the message. */
  failed(message: string): void;
  /** Following has ended, as this device cannot keep up. The page records a clip instead. */
  tooSlow(): void;
}

export interface Following {
  /** A sentence that was being signed may still arrive. */
  stop(): void;
}

/** What `app/camera.py` answers to each picture. */
export interface TrackedFrame extends Frame {
  time_s: number;
  /** When signing was last seen to start and end, in the last few seconds. Only for `record`. */
  signing?: [number, number] | null;
}

/** Made by `app/recording.py`. */
export interface Project {
  sentences: { text: string; gloss: string }[];
  /** How many of each sentence are wanted from each signer. */
  takes: number;
  /** For each sentence, the paths of this signer's takes. */
  signers: { name: string; takes: string[][] }[];
  fps: number;
  limbs: Limb[];
}
