"""`se3flow doctor`: what is wrong with the set-up, and how to mend it."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import chain
from typing import Any

from se3flow_ros.pipeline.checkup import Finding, check_machine


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Check this machine, then the graph."""
    findings = []
    for finding in chain(check_machine(args.zed, args.robot), _check_graph(args)):
        say(f"{finding.level:8}{finding.subject}: {finding.text}")
        findings.append(finding)
    healthy = all(finding.level != "fault" for finding in findings)
    return {"healthy": healthy, "findings": list(map(asdict, findings))}


def _check_graph(args: Namespace) -> Iterator[Finding]:
    try:
        from se3flow_ros.nodes.checkup import Examiner
        from se3flow_ros.nodes.visitor import visiting
    except ImportError as error:
        text = (
            f"Not found ({error}). For the nodes, source the workspace's install/local_setup.bash."
        )
        yield Finding("ROS", "warning", text)
        return
    with visiting(lambda: Examiner([args.color_topic, args.depth_topic, args.info_topic])) as node:
        yield from node.findings()
