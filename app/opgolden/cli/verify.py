"""`opgolden verify`."""

from argparse import Namespace

from opgolden import library
from opgolden.cli.arguments import client_for
from opgolden.cli.reports import announce, chosen_standard
from opgolden.cli.tensor_arguments import GivenTensors
from opgolden.fields import section


def main(args: Namespace) -> int:
    with client_for(args) as client:
        given = GivenTensors("verify", args, client)
        tensors = given.fields.tensors()
        report = (client or library).verify(
            args.op,
            **section(tensors, "inputs"),
            **vars(given.fields.options()),
            actual=section(tensors, "actual"),
            benchmark=section(tensors, "benchmark"),
            standard=chosen_standard(args, given),
        )
    return announce(report, args, given)
