// ESLint's rules for our scripts. web.mk runs it, and says where its packages are.
"use strict";

const js = require("@eslint/js");
const globals = require("globals");

const message = "Users' text must stay text: build nodes with element().";
const PARSE_MARKUP = [
  "innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "parseHTMLUnsafe",
  "createContextualFragment", "parseFromString", "srcdoc",
];

module.exports = [
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-script-url": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["analyze/web/**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    rules: {
      // A page's files share one scope. ESLint sees one file at a time; tsc finds undefined names.
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      "no-restricted-properties": [
        "error",
        ...PARSE_MARKUP.map((property) => ({ property, message })),
        ...["write", "writeln"].map((property) => ({ object: "document", property, message })),
      ],
      strict: ["error", "global"],
    },
  },
  {
    files: ["tests/**/*.js"],
    languageOptions: { sourceType: "commonjs", globals: globals.node },
  },
];
