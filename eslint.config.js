import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

const markup = "Build elements with dom.js, so that names and sentences stay text.";

export default defineConfig({
  files: ["src/**/*.js"],
  extends: [js.configs.recommended],
  languageOptions: { globals: globals.browser },
  rules: {
    eqeqeq: "error",
    "prefer-const": ["error", { destructuring: "all" }],
    "no-restricted-properties": [
      "error",
      ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: markup })),
    ],
  },
});
