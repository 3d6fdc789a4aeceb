// Playing a file's skeleton: over its video, or alone where the browser cannot show the file.

/** @import { Stage } from "./stage.js" */
/** @import { Skeleton } from "./types.js" */
import { clock, find } from "./dom.js";

/**
 * Shows the file until the stage is cleared. Returns a function that plays a span of it.
 * @param {Stage} stage
 * @param {File} file
 * @param {Skeleton} skeleton
 * @param {number} firstShownS
 */
export function showFile(stage, file, { fps, aspect, frames }, firstShownS) {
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
    stage.draw(frames[Math.min(Math.round(timeS * fps), frames.length - 1)], aspect);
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
