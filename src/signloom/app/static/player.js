// Playing a file's skeleton: over its video, or alone where the browser cannot show the file.

/** @import { Stage } from "./stage.js" */
/** @import { Limb, Points, Skeleton } from "./types.js" */
import { clock, find } from "./dom.js";

/**
 * Shows the file until the stage is cleared. Returns a function that plays a span of it.
 * @param {Stage} stage
 * @param {File} file
 * @param {Skeleton} skeleton
 * @param {number} firstShownS
 */
export function showFile(stage, file, { fps, aspect, frames }, firstShownS) {
  const place = aspect ? null : fitting(frames, stage.limbs);
  const signal = stage.clear();
  const { video } = stage;
  const controls = find("div", "player");
  const toggle = find("button", "play");
  const position = find("input", "position");
  const lengthS = frames.length / fps;
  let timeS = 0;
  let animation = 0;

  /** @param {number} seconds */
  function show(seconds) {
    timeS = seconds;
    position.valueAsNumber = timeS;
    position.ariaValueText = find("span", "time").textContent = clock(timeS);
    const points = frames[Math.min(Math.round(timeS * fps), frames.length - 1)];
    stage.draw(place ? Array.from(points, place) : points, aspect ?? 1);
  }

  /** @param {number} seconds */
  function pauseAt(seconds) {
    cancelAnimationFrame(animation);
    animation = 0;
    toggle.textContent = "Play";
    video.pause();
    video.currentTime = seconds;
    show(seconds);
  }

  function play(fromS = 0, toS = lengthS) {
    pauseAt(fromS);
    toggle.textContent = "Pause";
    video.play().catch(() => {}); // A pose file is no video, and is played by the clock.
    const started = performance.now();
    const step = () => {
      const hasPicture = video.videoWidth > 0 && !video.error && !video.ended;
      show(hasPicture ? video.currentTime : fromS + (performance.now() - started) / 1000);
      if (timeS >= toS) pauseAt(toS);
      else animation = requestAnimationFrame(step);
    };
    step();
  }

  const address = URL.createObjectURL(file);
  video.src = address;
  stage.element.dataset.shows = "file";
  position.max = String(lengthS);
  position.oninput = () => pauseAt(position.valueAsNumber);
  toggle.onclick = () => {
    if (animation) pauseAt(timeS);
    else play(timeS === firstShownS || timeS >= lengthS - 0.1 ? 0 : timeS);
  };
  controls.hidden = false;
  pauseAt(firstShownS);
  signal.addEventListener("abort", () => {
    cancelAnimationFrame(animation);
    URL.revokeObjectURL(address);
    controls.hidden = true;
  });
  return play;
}

/**
 * For poses with no picture: a function that moves a coordinate into a square around the limbs.
 * @param {Points[]} frames
 * @param {Limb[]} limbs
 * @returns {(value: number | null, index: number) => number}
 */
function fitting(frames, limbs) {
  const drawn = [...new Set(limbs.flatMap(([one, other]) => [one, other]))];
  const ranges = [0, 1].map((axis) => {
    const values = frames.flatMap((points) => drawn.map((point) => points[2 * point + axis] ?? NaN));
    const sorted = Float32Array.from(values.filter(Number.isFinite)).sort();
    return [0.001, 0.999].map((share) => sorted[Math.floor(share * sorted.length)] ?? 0);
  });
  const side = 1.15 * (Math.max(...ranges.map(([low, high]) => high - low)) || 1);
  const middle = ranges.map(([low, high]) => (low + high) / 2);
  return (value, index) => ((value ?? NaN) - middle[index % 2]) / side + 0.5;
}
