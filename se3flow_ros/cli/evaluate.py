"""`se3flow evaluate`."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from se3flow_ros.cli import options
from se3flow_ros.evaluation.run import check_output
from se3flow_ros.evaluation.testbed import Testbed
from se3flow_ros.pipeline.settings import EstimateConfig


def testbed(args: Namespace, say: Callable[[str], None]) -> Testbed:
    """The data set that the arguments name, with what is missing onboarded."""
    objects = args.objects or args.out / "objects"
    bed = Testbed(args.dataset, objects, args.split, args.only, args.detections, say)
    check_output(args.out)
    bed.onboard()
    return bed


def run(args: Namespace, say: Callable[[str], None]) -> dict[str, Any]:
    """Estimate every instance, and write the results."""
    config = options.configured(EstimateConfig, args)
    summary = testbed(args, say).evaluate(args.out, options.dinov2(args), config, args.seed)
    say(
        f"{summary['instances']} instances: {summary['10deg_5cm']:.1%} within 10° and 5 cm, "
        f"{summary['5deg_5cm']:.1%} within 5° and 5 cm. Report: {args.out / 'report.html'}"
    )
    return summary
