"""Trusts nodes that prove Secure Boot and listed firmware, and keeps some queues on them."""

from heddle import Admission, Allow, Config, Deny, Needs, NodeTrust, Subject, Verdict, Workload


def needs(config: Config) -> Needs:
    return Needs(queues=config["queues"])


def appraise(config: Config, subject: Subject) -> Verdict:
    if not subject.evidence or not subject.evidence.secure_boot:
        return Verdict(0, "Secure Boot is not known to be on")
    firmware = subject.evidence.pcr(0)
    if not firmware or firmware.value not in config["firmware"]:
        return Verdict(0, "PCR 0 shows no listed firmware")
    return Verdict(1, "Secure Boot is on and the firmware is listed", lifetime="10m")


def admit(config: Config, workload: Workload, node: NodeTrust) -> Admission:
    for subtree in config["queues"]:
        if node.level == 0 and workload.is_in(subtree):
            return Deny(f"{subtree} needs a trusted node")
    return Allow()
