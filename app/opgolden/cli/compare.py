"""`opgolden compare`."""

from argparse import Namespace

from opgolden import library
from opgolden.cli.arguments import client_for
from opgolden.cli.reports import announce, chosen_standard
from opgolden.cli.tensor_arguments import GivenTensors
from opgolden.fields import compared


def main(args: Namespace) -> int:
    with client_for(args) as client:
        given = GivenTensors("compare", args, client)
        tensors, standard = given.fields.tensors(), chosen_standard(args, given)
        report = (client or library).compare(*compared(tensors), benchmark=tensors.get("benchmark"), standard=standard)
    return announce(report, args, given)
