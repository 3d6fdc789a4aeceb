// The loops of `translation/segmentation.py`, around the two graphs that make every decision.

/** @import { Cue } from "./types.js" */
/** @import { Open, Pose, Site } from "./site-types.js" */
import { address } from "./download.js";

/** @typedef {{poses: Pose[], start: number, end: number}} Segment Its signing, in frames. */
/** @typedef {Record<string, number[]>} Results */
/** @typedef {(poses: Pose[], scalars: Record<string, number | boolean>) => Promise<Results>} Graph */

export class Translator {
  #site;
  #cut;
  #translate;

  /**
   * @param {Site} site
   * @param {Open} open
   */
  static async start(site, open) {
    const ort = await import(address("onnxruntime/ort.js"));
    /** @param {string} name */
    const bytes = async (name) => new Uint8Array(await (await open(name)).arrayBuffer());
    // With `proxy`, the graphs run in a worker, beside the tracker.
    Object.assign(ort.env.wasm, { numThreads: 1, proxy: true, wasmBinary: await bytes("onnxruntime/ort.wasm") });

    /** @type {(name: string) => Promise<Graph>} */
    async function graph(name) {
      const session = await ort.InferenceSession.create(await bytes(name), { logSeverityLevel: 3 });
      return async (poses, scalars) => {
        const points = new Float32Array(poses.length * poses[0].length);
        poses.forEach((pose, frame) => points.set(pose, frame * pose.length));
        const inputs = Object.entries(scalars).map(([name, value]) => {
          return [name, new ort.Tensor(typeof value === "boolean" ? "bool" : "int64", [Number(value)], [])];
        });
        inputs.push(["points", new ort.Tensor(points, [poses.length, site.skeleton.length, 2])]);
        const results = Object.entries(await session.run(Object.fromEntries(inputs)));
        return Object.fromEntries(results.map(([name, { data }]) => [name, Array.from(data, Number)]));
      };
    }
    try {
      return new Translator(site, await graph("cut.onnx"), await graph("translate.onnx"));
    } catch (cause) {
      throw new Error("This browser could not start the translator. Update it, or try another.", { cause });
    }
  }

  /**
   * @param {Site} site
   * @param {Graph} cut
   * @param {Graph} translate
   */
  constructor(site, cut, translate) {
    this.#site = site;
    this.#cut = cut;
    this.#translate = translate;
  }

  /**
   * One cue, unless the file is long or `cut` finds several. None if nobody signs.
   * @param {Pose[]} poses
   * @param {boolean} cut
   * @param {AbortSignal} signal
   */
  async ofFile(poses, cut, signal) {
    const { model, longest_s, piece_frames } = this.#site;
    const isLong = poses.length / model.fps > longest_s;
    const segmenter = this.#segmenter();
    const segments = [];
    for (let first = 0; (isLong || cut) && first < poses.length + piece_frames; first += piece_frames) {
      signal.throwIfAborted();
      const piece = poses.slice(first, first + piece_frames);
      for await (const segment of segmenter(piece, !piece.length)) segments.push(segment);
    }
    const cues = [];
    for (const segment of isLong || segments.length > 1 ? segments : await this.#trimmed(poses)) {
      signal.throwIfAborted();
      cues.push(await this.#read(segment));
    }
    return cues;
  }

  /** A function that takes a camera's next poses, and gives the sentences that have ended. */
  stream() {
    const segmenter = this.#segmenter();
    const read = this.#read.bind(this);
    return async function* (/** @type {Pose[]} */ poses, /** @type {boolean} */ isLast) {
      for await (const segment of segmenter(poses, isLast)) yield await read(segment);
    };
  }

  #segmenter() {
    const [site, cut, translate] = [this.#site, this.#cut, this.#translate];
    /** @type {Pose[]} */
    const held = [];
    let dropped = 0;
    return async function* (/** @type {Pose[]} */ poses, /** @type {boolean} */ is_last) {
      held.push(...poses);
      while (held.length >= site.pause_frames) {
        let measured = await cut(held, { inner: 0, is_last });
        const searched = site.finds_ends ? held.slice(...measured.to_search) : [];
        const [inner] = searched.length ? (await translate(searched, { decode: false })).sentence_end : [0];
        if (inner) measured = await cut(held, { inner, is_last });
        const [begin, stop, done] = measured.next_cut;
        if (begin < stop) yield { poses: held.slice(begin, stop), start: dropped + begin, end: dropped + stop };
        if (!done) break;
        held.splice(0, done);
        dropped += done;
      }
    };
  }

  /**
   * The whole clip, less any long wait at its ends.
   * @param {Pose[]} poses
   * @returns {Promise<Segment[]>}
   */
  async #trimmed(poses) {
    const length = Math.max(poses.length, this.#site.pause_frames);
    const padded = Array.from({ length }, (_, frame) => poses[frame] ?? poses[0].map(() => NaN));
    const [begin, stop, start, end, nobodySigns] = (await this.#cut(padded, { inner: 0, is_last: true })).trim;
    return nobodySigns ? [] : [{ poses: poses.slice(begin, stop), start, end: Math.min(end, poses.length) }];
  }

  /**
   * @param {Segment} segment
   * @returns {Promise<Cue>}
   */
  async #read({ poses, start, end }) {
    const { model, pieces, reasons, sentences_shown } = this.#site;
    const { sentences, confidence, reason } = await this.#translate(poses, { decode: true });
    const places = sentences.length / sentences_shown;
    const [text, ...others] = Array.from({ length: sentences_shown }, (_, row) => {
      const written = sentences.slice(row * places, (row + 1) * places).map((index) => pieces[index]);
      return written.join("").replace(/ +/g, " ").trim();
    });
    return {
      start_s: Math.round((1000 * start) / model.fps) / 1000,
      end_s: Math.round((1000 * end) / model.fps) / 1000,
      text,
      confidence: text ? Math.round(1000 * confidence[0]) / 1000 : null,
      doubtful: Boolean(text && reason[0]),
      reason: reasons[reason[0]],
      alternatives: others.filter(Boolean),
    };
  }
}
