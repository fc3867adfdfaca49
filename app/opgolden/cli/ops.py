"""`opgolden ops`."""

import json
import textwrap
from argparse import Namespace

from opgolden.cli.arguments import client_for
from opgolden.operators.description import Description, describe
from opgolden.operators.registry import every_operator, find


def main(args: Namespace) -> int:
    with client_for(args) as client:
        if client:
            listed = [client.operator(args.op)] if args.op else client.operators()
            operators = [Description.model_validate(each) for each in listed]
        else:
            operators = [describe(each) for each in ([find(args.op)] if args.op else every_operator())]
    if args.json:
        listed = [each.model_dump(mode="json") for each in operators]
        print(json.dumps(listed[0] if args.op else {"operators": listed}))
    elif args.op:
        (operator,) = operators
        facts = [f"{label + ':':<10} {text}" for label, text in operator.facts().items()]
        print(
            operator.heading(), *map(textwrap.fill, [operator.formula, *operator.notes]), "\n".join(facts), sep="\n\n"
        )
    else:
        print("\n".join(each.heading() for each in operators))
    return 0
