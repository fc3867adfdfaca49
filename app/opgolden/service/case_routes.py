"""The case endpoints."""

from typing import Literal, TypeVar

from fastapi import Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from opgolden.cases.drawing import drawn_call, plan_of
from opgolden.cases.importing import read_case_file
from opgolden.cases.model import Case, parse_case
from opgolden.cases.suites import suite
from opgolden.engine.streaming import array_stream, held_bytes, output_streams
from opgolden.errors import InvalidInput, first_complaint
from opgolden.operators.call import FloatName
from opgolden.service.bodies import JSON, read_text
from opgolden.service.exchange import INLINE
from opgolden.service.replies import TENSOR_TYPES, acceptable, tensors_reply
from opgolden.service.routes import admit, exchange_of, operator_of, read_json
from opgolden.service.settings import MIB

_COST_OF_A_SUITE = 16 * MIB


class SuiteQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seed: int = Field(0, ge=0, lt=2**64)
    size: Literal["small", "full"] = "small"
    dtype: str | None = Field(None, description="Keep the cases with an input of this dtype.")
    match: str | None = Field(None, max_length=200, description="Keep the cases whose name has this text; * is any.")


class DataQuery(BaseModel):
    model_config = ConfigDict(extra="forbid")

    output_dtype: FloatName | None = Field(None, description="`float64` gives the goldens before their rounding.")


class Suite(BaseModel):
    cases: list[Case]


Query = TypeVar("Query", SuiteQuery, DataQuery)


async def generated_suite(request: Request) -> Response:
    exchange, operator, query = exchange_of(request), operator_of(request), _query(request, SuiteQuery)
    while await exchange.read():
        pass
    await exchange.hold(_COST_OF_A_SUITE)
    text = await exchange.work(lambda: Suite(cases=suite(operator.name, **vars(query))).model_dump_json(), INLINE + 1)
    return Response(text, media_type=JSON)


async def import_cases(request: Request) -> Response:
    exchange = exchange_of(request)
    content = await read_text(exchange, "max_case_file_bytes", _case_file_cost)
    text = await exchange.work(lambda: read_case_file(content).model_dump_json(), 64 * len(content))
    return Response(text, media_type=JSON)


async def case_data(request: Request) -> Response:
    exchange, output_dtype = exchange_of(request), _query(request, DataQuery).output_dtype
    accepted = acceptable(exchange.header(b"accept"), TENSOR_TYPES)
    case = parse_case(await read_json(exchange))
    checked = plan_of(case, output_dtype)
    exchange.operator = checked.operator.name
    drawn_bytes = sum(spec.nbytes for spec in checked.inputs.values())
    exchange.settings.require("max_body_bytes", drawn_bytes, "inputs")  # drawing counts as sending
    await admit(exchange, checked, drawn_bytes + held_bytes(checked))
    call = await exchange.work(lambda: drawn_call(case, output_dtype), drawn_bytes // 4)
    inputs = {name: array_stream(array) for name, array in call.inputs.items()}
    return tensors_reply(exchange, {"inputs": inputs, "outputs": output_streams(call)}, accepted, JSON)


def _case_file_cost(length: int) -> int:
    """Its cases as Python objects, then as JSON. The readers' limit on rows caps it."""
    return min(200 * length, 320 * MIB)


def _query(request: Request, model: type[Query]) -> Query:
    given = request.query_params
    for key, value in given.multi_items():
        if value != given[key]:
            raise InvalidInput("given_twice", key, "was given twice with different values; keep one")
    try:
        return model.model_validate(dict(given))
    except ValidationError as error:
        raise first_complaint(error, known=model.model_fields) from None
