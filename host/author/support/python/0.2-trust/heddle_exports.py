"""Connects `policy.py` to the bindings. `heddle policy build` rewrites this file."""

from typing import cast

import heddle
import heddle_convert as convert
from heddle_convert import checked, entries, text, texts
from wit_world import exports
from wit_world.imports import appraisal, common

import policy

# A function that the author has left out fails the build here, and not the first call.
NEEDS, APPRAISE, ADMIT = policy.needs, policy.appraise, policy.admit


class Trust(exports.Trust):
    def describe(self) -> common.Description:
        return convert.description()

    def validate(self, config: str) -> appraisal.Needs:
        needs = convert.call(heddle.Needs, NEEDS, config)
        return appraisal.Needs(
            mentions=convert.mentions(needs),
            labels=bool(needs.labels),
            data=bool(needs.data),
            zones=texts(needs, "zones"),
            apart=[
                appraisal.WorkClass(text(it, "name"), text(it, "jobs"), bool(it.per_user))
                for it in needs.apart
            ],
            options=[],
        )

    def appraise(self, config: str, subject: appraisal.Subject) -> appraisal.Verdict:
        verdict = convert.call(heddle.Verdict, APPRAISE, config, read_subject(subject))
        return appraisal.Verdict(
            level=convert.whole(verdict, "level"),
            attributes=[
                common.Entry(key, checked(f"the attribute `{key}`", value, str))
                for key, value in verdict.attributes.items()
            ],
            lifetime=text(verdict, "lifetime"),
            reason=text(verdict, "reason"),
            options=[],
        )

    def admit(
        self, config: str, workload: appraisal.Workload, node: appraisal.NodeTrust
    ) -> appraisal.Admission:
        answer = convert.call(object, ADMIT, config, read_workload(workload), read_trust(node))
        if isinstance(answer, heddle.Allow):
            return appraisal.Admission_Allow()
        if isinstance(answer, heddle.Deny):
            return appraisal.Admission_Deny(text(answer, "reason"))
        raise TypeError(f"`admit` must return Allow() or Deny(reason), and not {answer!r:.80}")


def read_subject(subject: appraisal.Subject) -> heddle.Subject:
    return heddle.Subject(
        node=subject.node,
        labels=entries(subject.labels),
        evidence=read_evidence(subject.evidence) if subject.evidence else None,
        at=subject.at,
        clocks=convert.clocks(subject.clocks),
        data=entries(subject.data),
        facts=entries(subject.facts),
    )


def read_evidence(evidence: appraisal.Evidence) -> heddle.Evidence:
    pcrs = [read_pcr(pcr) for pcr in evidence.pcrs]
    return heddle.Evidence(pcrs, evidence.secure_boot, entries(evidence.facts))


def read_pcr(pcr: appraisal.Pcr) -> heddle.Pcr:
    if pcr.events is None:
        return heddle.Pcr(pcr.index, pcr.value, pcr.bank)
    events = [heddle.Event(event.digest, event.data) for event in pcr.events]
    return heddle.Pcr(pcr.index, pcr.value, pcr.bank, events)


def read_workload(workload: appraisal.Workload) -> heddle.Workload:
    return heddle.Workload(
        queue=workload.queue,
        user=workload.user,
        tags=workload.tags,
        job_tags=workload.job_tags,
        borrowed=workload.borrowed,
        facts=entries(workload.facts),
    )


def read_trust(node: appraisal.NodeTrust) -> heddle.NodeTrust:
    state = cast(heddle.TrustState, node.state.name.lower())
    return heddle.NodeTrust(state, node.level, entries(node.attributes), entries(node.facts))
