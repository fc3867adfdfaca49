"""`run`, `verify` and `compare` in this process."""

from collections.abc import Mapping
from typing import Any

from opgolden.engine.evaluator import evaluate
from opgolden.operators.call import Options, bind, named_inputs
from opgolden.operators.declaration import Operator
from opgolden.operators.registry import find
from opgolden.tensors.dtypes import Array
from opgolden.tensors.values import Untyped

_OPTION_NAMES = frozenset(Options.model_fields)


def run(op: str, /, *inputs: Any, **named: Any) -> Any:
    """The golden output of operator `op`, or a tuple if it has several.

    Inputs go by position or by name. Other keywords are the operator's attributes, and the options
    `attrs`, `precision`, `product` and `output_dtype`.
    """
    operator = find(op)
    return one_or_tuple(evaluate(bind(operator, *sorted_arguments(operator, inputs, named))))


def sorted_arguments(
    operator: Operator, positional: tuple[Any, ...], named: Mapping[str, Any]
) -> tuple[dict[str, Array | Untyped], Options]:
    """Tell a call's keywords apart: options, attributes, and inputs."""
    options = {name: value for name, value in named.items() if name in _OPTION_NAMES and value is not None}
    attrs = {name: value for name, value in named.items() if name in operator.attributes.declared}
    if attrs:
        options["attrs"] = {**options.get("attrs", {}), **attrs}
    inputs = {name: value for name, value in named.items() if name not in _OPTION_NAMES and name not in attrs}
    return named_inputs(operator, positional, inputs), Options.of(options)


def one_or_tuple(outputs: Mapping[str, Array]) -> Any:
    return tuple(outputs.values()) if len(outputs) > 1 else next(iter(outputs.values()))
