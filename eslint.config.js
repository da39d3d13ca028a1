const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { files: ["crates/**"], languageOptions: { sourceType: "module", globals: globals.browser } },
  { ignores: ["crates/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
