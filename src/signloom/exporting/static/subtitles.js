// Cues as SRT and WebVTT. What a sentence may not hold there comes from `annotations/subtitles.py`.

/** @import { Cue } from "./types.js" */
/** @import { Site } from "./site-types.js" */

/**
 * @param {Cue[]} cues
 * @param {Site} site
 */
export function subtitles(cues, { subtitles: { doubt_mark, inside_syntax, empty_tag } }) {
  /** @param {boolean} isWebVtt */
  function text(isWebVtt) {
    const blocks = cues.map((cue, index) => {
      const times = [cue.start_s, cue.end_s].map((seconds) => new Date(Math.round(1000 * seconds)).toISOString());
      const span = times.map((time) => time.slice(11, 23).replace(".", isWebVtt ? "." : ",")).join(" --> ");
      const plain = (cue.doubtful ? `${doubt_mark} ${cue.text}` : cue.text).replace(/\p{Cc}/gu, " ");
      const line = isWebVtt ? plain.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;") : plain;
      const name = isWebVtt ? "" : `${index + 1}\n`;
      return `${name}${span}\n${line.replace(new RegExp(inside_syntax, "g"), empty_tag)}\n\n`;
    });
    return (isWebVtt ? "WEBVTT\n\n" : "") + blocks.join("");
  }
  return [
    { label: "SRT", suffix: ".srt", text: text(false) },
    { label: "WebVTT", suffix: ".vtt", text: text(true) },
  ];
}
