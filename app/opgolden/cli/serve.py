"""`opgolden serve`."""

from argparse import Namespace

from opgolden.errors import InvalidInput
from opgolden.service.server import serve


def main(args: Namespace) -> int:
    if not 0 <= args.port < 1 << 16:
        raise InvalidInput("invalid_value", "--port", f"must be 0 to 65535; got {args.port}")
    serve(args.host, args.port, args.workers)
    return 0
