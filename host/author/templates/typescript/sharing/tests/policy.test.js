import assert from "node:assert/strict";
import test from "node:test";
import { plan } from "../policy.ts";

test("lends what is spare, less the reserve", () => {
  const accel = { name: "accel", capacity: { gpu: 8 }, used: { gpu: 2 } };
  const { grants } = plan({ "keep-percent": 25, grace: "30s" }, { lenders: [accel] });
  assert.deepEqual(grants, [{ lender: "accel", limit: { gpu: 4 }, grace: "30s" }]);
});
