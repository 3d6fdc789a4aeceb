// The picture: the camera or a clip, with the skeleton and advice over it.

/** @import { Frame, Limb, Points } from "./types.js" */
import { find } from "./dom.js";

const CANVAS_PX = 960;
// The tracker loses a fast hand for a picture or two. Advice that followed it would flash.
const ADVICE_AFTER_MS = 200;
const ADVICE_STAYS_MS = 1200;
const UNATTENDED_MINUTES = 3;

/** @type {Record<string, string>} */
const CAMERA_FAULTS = {
  NotAllowedError:
    "The camera is blocked. Allow it with the icon beside the page’s address, then try again.",
  NotFoundError: "No camera was found. Connect one, then try again.",
  NotReadableError: "The camera did not start. Close other programs that use it, then try again.",
};

export class Stage {
  element = find("div", "stage");
  video = find("video", "picture");
  /** @type {Limb[]} */
  limbs = [];
  #canvas = find("canvas", "skeleton");
  #advice = find("p", "advice");
  #advised = { text: "", since: 0, shownUntil: 0 };
  #use = new AbortController();
  #sawSomeone = () => {};

  /**
   * Returns null if the stage was cleared while the visitor was being asked.
   * @param {(message: string) => void} lost The camera was unplugged, or is no longer in use.
   */
  async startCamera(lost) {
    const signal = this.clear();
    const wishes = { facingMode: "user", width: 1280, height: 720, frameRate: 30 };
    let stream;
    try {
      stream = await navigator.mediaDevices.getUserMedia({ video: wishes, audio: false });
    } catch (cause) {
      if (signal.aborted) return null;
      const fault = cause instanceof Error && CAMERA_FAULTS[cause.name];
      throw new Error(fault || "This browser cannot use the camera here.", { cause });
    }
    const [track] = stream.getVideoTracks();
    if (signal.aborted) {
      track.stop();
      return null;
    }
    signal.addEventListener("abort", () => track.stop());
    track.addEventListener("ended", () => lost("The camera was disconnected."), { signal });
    const left = () => document.hidden && lost("The camera was turned off when you left the page.");
    document.addEventListener("visibilitychange", left, { signal });
    let unattended = 0;
    this.#sawSomeone = () => {
      const why = `The camera was turned off, as nobody was seen for ${UNATTENDED_MINUTES} minutes.`;
      clearTimeout(unattended);
      unattended = setTimeout(() => signal.aborted || lost(why), UNATTENDED_MINUTES * 60_000);
    };
    this.#sawSomeone();
    this.video.srcObject = stream;
    this.element.dataset.shows = "camera";
    await this.video.play().catch(() => {}); // Clearing the stage interrupts it.
    return signal.aborted ? null : stream;
  }

  /** Turn the camera off and show nothing. Returns a signal for the end of the next use. */
  clear() {
    this.#use.abort();
    this.#use = new AbortController();
    this.video.srcObject = null;
    this.video.removeAttribute("src");
    this.video.load();
    this.element.dataset.shows = "nothing";
    this.draw([], 1);
    this.#advice.textContent = "";
    return this.#use.signal;
  }

  /** @param {Frame} frame */
  follow({ points, advice }) {
    if (!this.video.srcObject) return;
    if (Number.isFinite(points[0])) this.#sawSomeone();
    this.draw(points, this.video.videoWidth / this.video.videoHeight);
    const [now, text, advised] = [performance.now(), advice ?? "", this.#advised];
    if (text !== advised.text) Object.assign(advised, { text, since: now });
    const due = now - advised.since >= ADVICE_AFTER_MS && now >= advised.shownUntil;
    if (due && text !== this.#advice.textContent) {
      this.#advice.textContent = text;
      advised.shownUntil = text ? now + ADVICE_STAYS_MS : 0;
    }
  }

  /**
   * @param {Points} points
   * @param {number} aspect
   */
  draw(points, aspect) {
    const width = Math.round(CANVAS_PX * Math.min(1, aspect));
    const height = Math.round(width / aspect);
    if (this.#canvas.width !== width || this.#canvas.height !== height) {
      Object.assign(this.#canvas, { width, height });
    }
    const pen = /** @type {CanvasRenderingContext2D} */ (this.#canvas.getContext("2d"));
    pen.clearRect(0, 0, width, height);
    Object.assign(pen, { lineWidth: 5, lineCap: "round" });
    /** @param {number} index */
    const at = (index) => (points[index] ?? NaN) * (index % 2 ? height : width);
    for (const [one, other, colour] of this.limbs) {
      const ends = [2 * one, 2 * one + 1, 2 * other, 2 * other + 1].map(at);
      if (ends.some(Number.isNaN)) continue;
      pen.strokeStyle = colour;
      pen.beginPath();
      pen.moveTo(ends[0], ends[1]);
      pen.lineTo(ends[2], ends[3]);
      pen.stroke();
    }
  }
}

/**
 * Start recording at the camera's full rate. Call the result to end it and get the file.
 * @param {MediaStream} camera
 */
export function startRecording(camera) {
  const recorder = new MediaRecorder(camera, { videoBitsPerSecond: 5e6 });
  /** @type {Promise<File>} */
  const file = new Promise((resolve) => {
    recorder.ondataavailable = ({ data }) => {
      const name = data.type.includes("mp4") ? "recording.mp4" : "recording.webm";
      resolve(new File([data], name, { type: data.type }));
    };
  });
  recorder.start();
  return () => {
    recorder.stop();
    return file;
  };
}
