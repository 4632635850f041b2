// Connects `policy.ts` to the bindings. `heddle policy build` rewrites this file.
import type * as appraisal from "heddle:policy/appraisal@0.2.0";
import { admit, appraise, needs } from "../policy.ts";
import * as convert from "./convert.ts";
import { call, entries, text, texts } from "./convert.ts";
import type {
  Admission,
  Evidence,
  Needs,
  NodeTrust,
  Subject,
  Verdict,
  Workload,
} from "./heddle.ts";

export const trust = {
  describe: convert.describe,
  validate: (config: string) => call(needs, "needs", config, [], writeNeeds),
  appraise: (config: string, subject: appraisal.Subject) =>
    call(appraise, "appraise", config, [readSubject(subject)], writeVerdict),
  admit: (config: string, workload: appraisal.Workload, node: appraisal.NodeTrust) =>
    call(admit, "admit", config, [readWorkload(workload), readTrust(node)], writeAdmission),
};

function writeNeeds(needs: Needs): appraisal.Needs {
  return {
    mentions: convert.mentions(needs),
    labels: Boolean(needs.labels),
    data: Boolean(needs.data),
    zones: texts("zones", needs.zones),
    apart: (needs.apart ?? []).map((work) => ({
      name: text("name", work.name),
      jobs: text("jobs", work.jobs),
      perUser: Boolean(work.perUser),
    })),
    options: [],
  };
}

function readSubject(subject: appraisal.Subject): Subject {
  return {
    ...subject,
    labels: entries(subject.labels),
    evidence: subject.evidence ? readEvidence(subject.evidence) : null,
    clocks: convert.clocks(subject.clocks),
    data: entries(subject.data),
    facts: entries(subject.facts),
  };
}

function readEvidence(evidence: appraisal.Evidence): Evidence {
  // QuickJS gives `null` for an absent option, where jco's types say `undefined`.
  return { ...evidence, facts: entries(evidence.facts) } as Evidence;
}

function readWorkload(workload: appraisal.Workload): Workload {
  return { ...workload, user: workload.user ?? null, facts: entries(workload.facts) };
}

function readTrust(node: appraisal.NodeTrust): NodeTrust {
  return { ...node, attributes: entries(node.attributes), facts: entries(node.facts) };
}

function writeVerdict(verdict: Verdict): appraisal.Verdict {
  return {
    level: convert.whole("level", verdict.level, 0, 2 ** 32 - 1),
    attributes: Object.entries(verdict.attributes ?? {}).map(([key, value]) => ({
      key,
      value: text(`attributes.${key}`, value),
    })),
    lifetime: text("lifetime", verdict.lifetime ?? "10m"),
    reason: text("reason", verdict.reason),
    options: [],
  };
}

function writeAdmission(admission: Admission): appraisal.Admission {
  if (admission.allow === true) return { tag: "allow" };
  return { tag: "deny", val: text("reason", admission.reason) };
}
