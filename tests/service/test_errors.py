import pickle

import numpy as np
import pytest

from tests.wire import npy, npy_with_header, npz, strict_json

ONE = np.float32([1])
BOTH = {"inputs": {"x1": [1], "x2": [1]}}
FORM = {"content-type": "multipart/form-data; boundary=b"}
PROMISE = npy_with_header("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}")


def inputs(**changed):
    return {"json": {"inputs": BOTH["inputs"] | changed}}


@pytest.mark.parametrize(
    ("request_", "status", "code", "field"),
    [
        ({"content": '{"inputs":{"x1":[NaN]}}'}, 422, "missing_input", "inputs.x2"),
        (inputs(x3=1), 422, "unknown_input", "inputs.x3"),
        (inputs(x1={"dtype": "int32", "data": [1]}), 422, "dtype_mismatch", "inputs.x1"),
        (inputs(x1={"dtype": "float8", "data": [1]}), 422, "unknown_dtype", "inputs.x1.dtype"),
        (inputs(x1=[1, 2], x2=[1, 2, 3]), 422, "shape_mismatch", "inputs.x2"),
        (inputs(x1=[[1], [1, 2]]), 422, "ragged_data", "inputs.x1"),
        (inputs(x1=None), 422, "invalid_data", "inputs.x1"),
        (inputs(x1=[None] * 100_000), 422, "invalid_data", "inputs.x1"),
        ({"json": BOTH | {"precison": "exact"}}, 422, "unknown_key", "precison"),
        ({"json": BOTH | {"precision": "double"}}, 422, "invalid_value", "precision"),
        ({"json": BOTH | {"attrs": {"alpha": 1}}}, 422, "unknown_key", "attrs.alpha"),
        ({"json": BOTH | {"product": 910}}, 422, "unsupported_on_product", "product"),
        ({"json": BOTH, "params": {"standard": "ulp"}}, 422, "unknown_key", "standard"),
        ({"json": BOTH | {"precision": "exact"}, "params": {"precision": "float32"}}, 422, "given_twice", "precision"),
        ({"json": BOTH, "params": {"x1.shape": "2"}}, 422, "shape_mismatch", "inputs.x1"),
        ({"json": [1]}, 422, "invalid_value", "body"),
        ({"content": '{"inputs": '}, 400, "invalid_json", "body"),
        ({"content": '{"inputs":' * 5000}, 413, "json_too_deep", "body"),
        ({"content": '{"inputs": {"\\ud800": 1}}'}, 422, "unknown_input", "inputs.\\ud800"),
        ({"content": b""}, 400, "empty_body", "body"),
        ({"content": pickle.dumps(ONE)}, 415, "unsupported_media_type", "Content-Type"),
        ({"json": BOTH, "headers": {"content-type": "text/xml"}}, 415, "unsupported_media_type", "Content-Type"),
        ({"json": BOTH, "headers": {"content-encoding": "gzip"}}, 415, "unsupported_media_type", "Content-Encoding"),
        ({"content": npy(ONE)}, 422, "missing_input", "body"),
        ({"content": npy(ONE, ONE)[:-1]}, 400, "truncated_file", "body[1]"),
        ({"content": npy(ONE, ONE) + b"\0"}, 400, "trailing_bytes", "body"),
        ({"content": PROMISE}, 400, "truncated_file", "body[0]"),
        ({"content": npy(np.array([None]), ONE)}, 422, "unknown_dtype", "body[0]"),
        ({"content": npz({"x1": ONE, "x2": ONE})[:-9]}, 400, "invalid_npz", "body"),
        ({"files": {"x1": npy(ONE), "x2": "0.1"}}, 422, "missing_dtype", "inputs.x2.dtype"),
        ({"files": {"x1": npy(ONE), "inputs.x1": npy(ONE)}}, 422, "given_twice", "inputs.x1"),
        ({"files": {"x1": npy(ONE)}, "data": {"precison": "exact"}}, 422, "unknown_input", "precison"),
        ({"content": "x", "headers": {"content-type": "multipart/form-data"}}, 400, "invalid_multipart", "body"),
        (
            {"content": '--b\r\nContent-Disposition: form-data; name="x1"\r\n\r\n[1', "headers": FORM},
            400,
            "invalid_multipart",
            "body",
        ),
        ({"content": npy(np.ones((40_000, 1), "f2"), np.ones(40_000, "f2"))}, 413, "output_too_large", "outputs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_short_problem(http, request_, status, code, field):
    reply = http.post("/v1/operators/hypot/run", **request_)
    problem = strict_json(reply.content)
    assert (reply.status_code, problem["status"], problem["code"], problem["field"]) == (status, status, code, field)
    assert reply.headers["content-type"] == "application/problem+json"
    assert len(reply.content) < 500


def test_unknown_names_and_methods(http):
    unknown = http.post("/v1/operators/hypott/run", json=BOTH)
    assert unknown.status_code == 404
    assert "did you mean hypot" in unknown.json()["detail"]
    assert http.get("/v2").json()["code"] == "not_found"
    wrong_method = http.get("/v1/compare")
    assert (wrong_method.status_code, wrong_method.headers["allow"]) == (405, "POST")


def test_a_device_output_is_never_broadcast_or_cast(http):
    body = {"inputs": {"x1": [3, 3, 3], "x2": 4}}
    for actual, code in (([[5], [5], [5]], "shape_mismatch"), ({"dtype": "f16", "data": [5] * 3}, "dtype_mismatch")):
        reply = http.post("/v1/operators/hypot/verify", json=body | {"actual": {"y": actual}})
        assert (reply.status_code, reply.json()["code"]) == (422, code)
    assert http.post("/v1/operators/hypot/verify", json=body).status_code == 422
    assert http.post("/v1/compare", json={"actual": [1]}).json()["field"] == "expected"


def test_infer_gives_the_outputs_or_the_error_of_run(http):
    def infer(x1, x2, **options):
        specs = {name: {"dtype": dtype, "shape": shape} for name, (dtype, shape) in {"x1": x1, "x2": x2}.items()}
        return http.post("/v1/operators/aclnnHypot/infer", json={"inputs": specs, **options}).json()

    assert infer(("half", [8, 1]), ("bf16", [3])) == {"outputs": {"y": {"dtype": "float32", "shape": [8, 3]}}}
    assert infer(("half", []), ("half", []), output_dtype="float64")["outputs"]["y"]["dtype"] == "float64"
    assert infer(("float", [256 << 20]), ("float", [256 << 20]))["outputs"]["y"]["shape"] == [256 << 20]
    ran = http.post("/v1/operators/hypot/run", **inputs(x1=[1, 2], x2=[1, 2, 3])).json()
    assert infer(("float", [2]), ("float", [3])) == ran
    assert infer(("float", [2]), ("float", [2]), **{"x1.shape": 5})["code"] == "unknown_key"
    assert infer(("float", [-1]), ("float", [3]))["code"] == "invalid_shape"
