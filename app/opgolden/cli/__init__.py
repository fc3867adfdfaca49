"""The `opgolden` command. Exit status: 0 passed, 1 failed, 2 bad input. Each command's module loads when it is run."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from opgolden import __version__
from opgolden.cli.arguments import add_operator_arguments, add_standard_arguments, add_tensor_arguments
from opgolden.cli.case_arguments import add_check_arguments, add_gen_arguments
from opgolden.errors import OpgoldenError, printable


def main(argv: Sequence[str] | None = None) -> int:
    args = _parsed(list(sys.argv[1:] if argv is None else argv))
    try:
        status: int = import_module(f"opgolden.cli.{args.command}").main(args)
        sys.stdout.flush()
        return status
    except OpgoldenError as error:
        return _refused(args, error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # as in `opgolden ops | head`
        return 141
    except OSError as error:
        return _refused(args, OpgoldenError("file_error", error.filename and str(error.filename), str(error.strerror)))
    except MemoryError as error:
        return _refused(args, OpgoldenError("out_of_memory", None, f"not enough memory: {error}"))
    except KeyboardInterrupt:
        return 130


def _parsed(argv: list[str]) -> Namespace:
    parser = ArgumentParser(prog="opgolden", description="Exact reference outputs and verdicts for NPU kernels.")
    parser.add_argument("--version", action="version", version=f"opgolden {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    serve, ops, run, verify, compare, gen, check = (
        commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        for name, text in {
            "serve": "start the HTTP service",
            "ops": "list the operators, or describe one",
            "run": "compute an operator's golden outputs",
            "verify": "judge a device's outputs against the golden",
            "compare": "judge a tensor against a golden of your own: ACTUAL EXPECTED [BENCHMARK]",
            "gen": "write the inputs and goldens of a suite or a case file",
            "check": "judge the device outputs in a data directory",
        }.items()
    )
    serve.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, help="(default: %(default)s)")
    serve.add_argument("--workers", type=int, help="processes, which split the memory budget (default: 1)")
    ops.add_argument("op", nargs="?", metavar="OP")
    add_operator_arguments(run)
    run.add_argument("--precision", help="exact (the default), or float32 to follow the device's steps")
    run.add_argument("--out", "-o", type=Path, metavar="PATH", help="a .npy, .bin or .npz file, or a directory")
    add_operator_arguments(verify)
    for name, text in {"actual": "a device output", "benchmark": "a second implementation's, for cross_check"}.items():
        help = f"{text}: in order, by name, or a .npz of them; may be repeated"
        verify.add_argument(f"--{name}", action="append", default=[], metavar="[NAME=]FILE", help=help)
    add_tensor_arguments(compare)
    for judging in (verify, compare):
        add_standard_arguments(judging)
        judging.add_argument("--html", type=Path, metavar="FILE", help="also write the report as a page")
    add_gen_arguments(gen)
    add_check_arguments(check)
    for command in (ops, run, verify, compare, gen, check):
        command.add_argument("--url", help="ask this service, with the key in OPGOLDEN_API_KEY if it needs one")
        command.add_argument("--json", action="store_true", help="print JSON")
    if argv and argv[0] in commands.choices:  # so that tensors may come after options too
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:], Namespace(command=argv[0]))
    return parser.parse_args(argv)


def _refused(args: Namespace, error: OpgoldenError) -> int:
    if getattr(args, "json", False):
        print(json.dumps({"code": error.code, "field": error.field, "detail": error.detail}))
    print(f"opgolden {args.command}: {printable(str(error))}", file=sys.stderr)
    return 2
