// What the model knows, in plain words.

/** @import { Model } from "./types.js" */
import { count, find, make } from "./dom.js";

/** @param {Model} model */
export function showAbout(model) {
  if (model.sign_language) {
    document.title = find("h1", "title").textContent = `${model.sign_language} to text`;
  }
  find("dl", "facts").replaceChildren(
    fact("Sign language", model.sign_language ?? "Not stated", "It knows only the one that it learnt."),
    fact("Subject", model.subject ?? "Not stated", "It is wrong on any subject that it did not learn."),
    fact(
      "Learnt from",
      model.signers ? count(model.signers, "person", "people") : count(model.clips, "clip"),
      model.signers ? `They signed ${count(model.clips, "clip")}.` : "It is not known how many people signed them.",
    ),
    newSigners(model.new_signers),
  );
  const sentences = model.phrases.length ? model.phrases : model.examples;
  find("summary", "known-title").textContent = model.phrases.length
    ? `It chooses from ${count(sentences.length, "sentence")}`
    : "Some sentences that it learnt";
  find("ul", "known-list").replaceChildren(...sentences.map((text) => make("li", { dir: "auto" }, text)));
  find("details", "known").hidden = !sentences.length;
  find("datalist", "phrases").replaceChildren(...model.phrases.map((value) => make("option", { value })));
}

/** @param {Model["new_signers"]} score */
function newSigners(score) {
  const title = "With new people";
  if (!score) return fact(title, "Not tested", "It may often be wrong for someone new.");
  const test = `${count(score.clips, "sentence")} by ${count(score.signers, "person", "people")}`;
  return fact(title, `${Math.floor(score.exact)} in 100 right`, `Tested on ${test} it had not seen.`);
}

/**
 * @param {string} title
 * @param {string} value
 * @param {string} meaning
 */
function fact(title, value, meaning) {
  const parts = [make("dd", { className: "value", dir: "auto" }, value), make("dd", {}, meaning)];
  return make("div", {}, make("dt", {}, title), ...parts);
}
