const assert = require("node:assert");
const test = require("node:test");
const { newest } = require("./versions.js");

test("a major version of two digits", () => {
  assert.strictEqual(newest(["9.4.0", "10.0.0"]), "10.0.0");
});
