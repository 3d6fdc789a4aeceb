// Requests to signloom's server, and the camera's pictures on their way there.

/** @import { Following } from "./types.js" */

const LOST = "The connection to signloom was lost. Check that it is still running, then try again.";
const PICTURE_PX = 960;
/** Further pictures are dropped. Two keep the server busy, and each one more delays a sentence. */
const MOST_UNANSWERED = 2;
/** A minute of a camera's pictures. With no answer in that time, the server counts as gone. */
const PATIENCE = 1800;

/**
 * The reply's JSON. With fields, the request is a POST.
 * @param {string} address
 * @param {Record<string, string | File>} [fields]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function request(address, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields ?? {})) body.set(name, value);
  let response, reply;
  try {
    response = await fetch(address, fields ? { method: "POST", body, signal } : { signal });
    reply = await response.json();
  } catch (cause) {
    throw new Error(LOST, { cause });
  }
  if (!response.ok) throw new Error(reply.reason, { cause: response.status });
  return reply;
}

/**
 * Send the camera's pictures, each with its time on the clock of `performance.now()`.
 * @param {HTMLVideoElement} camera
 * @param {number} fps
 * @param {(message: any) => void} received
 * @param {(message: string) => void} failed
 * @returns {Following}
 */
export function streamCamera(camera, fps, received, failed) {
  const socket = new WebSocket("camera");
  const canvas = document.createElement("canvas");
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  let [unanswered, dueMs, sinceAnswer, callback] = [0, 0, 0, 0];
  let stopped = false;

  function onPicture() {
    const nowMs = performance.now();
    callback = camera.requestVideoFrameCallback(onPicture);
    if (++sinceAnswer > PATIENCE) return giveUp(LOST);
    if (nowMs < dueMs || unanswered >= MOST_UNANSWERED) return;
    dueMs = Math.max(dueMs, nowMs - 500 / fps) + 1000 / fps;
    const scale = Math.min(1, PICTURE_PX / Math.max(camera.videoWidth, camera.videoHeight));
    canvas.width = Math.round(camera.videoWidth * scale);
    canvas.height = Math.round(camera.videoHeight * scale);
    pen.drawImage(camera, 0, 0, canvas.width, canvas.height);
    // `toBlob` waits until the browser is idle, which can take longer than a sign.
    const [, jpeg] = canvas.toDataURL("image/jpeg", 0.9).split(",");
    socket.send(JSON.stringify({ time_s: nowMs / 1000, jpeg }));
    unanswered += 1;
  }

  function stop() {
    if (stopped) return;
    stopped = true;
    camera.cancelVideoFrameCallback(callback);
    // The server answers the end with the last sentence, and then closes.
    if (socket.readyState === WebSocket.OPEN) socket.send("end");
    else socket.close();
  }

  /** @param {string} message */
  function giveUp(message) {
    if (stopped) return;
    stop();
    failed(message);
  }

  socket.onopen = () => (callback = camera.requestVideoFrameCallback(onPicture));
  socket.onclose = () => giveUp(LOST);
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    sinceAnswer = 0;
    if (message.frame) unanswered -= 1;
    if (message.refusal) giveUp(message.refusal);
    else received(message);
  };
  return { stop };
}
