"""`python -m tests.oracles.accuracy`: the worst error measured against the oracles, by family, as a Markdown table."""

import argparse
import sys
from collections import Counter, defaultdict

from tests.oracles.calls import built_in_operators, calls_for, points_for
from tests.oracles.comparison import Outcome, compare


def measured(operators, scale, seed):
    families = defaultdict(Outcome)
    for operator in operators:
        for row in operator.rows:
            for call in calls_for(operator, row, scale * points_for(operator), seed):
                compare(call, families[operator.family])
    return families


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="operators or families; all by default")
    parser.add_argument("--scale", type=int, default=1, help="times the test suite's number of points")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(arguments)
    operators = [each for each in built_in_operators() if not args.names or {each.name, each.family} & {*args.names}]
    if not operators:
        parser.error(f"no operator or family is called {' or '.join(args.names)}")
    sizes, families = Counter(each.family for each in operators), measured(operators, args.scale, args.seed)
    print("| family | operators | elements | worst ULP | elements that need the cancellation allowance |")
    print("|---|--:|--:|--:|--:|")
    for name, each in sorted(families.items()):
        print(f"| {name} | {sizes[name]} | {each.elements:,} | {each.worst_ulp:.4f} | {each.cancelling:,} |")
    failed = {name: each for name, each in families.items() if each.faults}
    for name, each in failed.items():
        print(f"{name}: {each.summary(20)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
