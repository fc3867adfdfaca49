import json
import re

import numpy as np

from tests.wire import from_json, loaded, npy, npz, strict_json


def test_every_operators_example_runs(http):
    operators = strict_json(http.get("/v1/operators").content)["operators"]
    assert len(operators) == 235
    for operator in operators:
        path = f"/v1/operators/{operator['type']}"
        assert http.get(path).json() == operator
        outputs = http.post(f"{path}/run", json=operator["example"]).json()["outputs"]
        assert list(outputs) == [each["name"] for each in operator["outputs"]]
        report = http.post(f"{path}/verify", json=operator["example"] | {"actual": outputs}).json()
        assert report["passed"], operator["name"]


def test_every_example_in_the_openapi_document_works(http):
    paths = strict_json(http.get("/openapi.json").content)["paths"]
    tried = set()
    for path, methods in paths.items():
        for media_type, body in methods.get("post", {}).get("requestBody", {}).get("content", {}).items():
            url, headers = path.replace("{op}", "hypot"), {"content-type": media_type}
            if media_type == "multipart/form-data":
                reply = http.post(url, files={name: (None, text) for name, text in body["example"].items()})
            elif "example" in body:
                example = body["example"]
                reply = http.post(
                    url, content=example if type(example) is str else json.dumps(example), headers=headers
                )
            elif recipe := body["schema"].get("description"):
                arrays = [np.float32(json.loads(each)) for each in re.findall(r"float32\((.*?)\)", recipe)]
                names = re.findall(r"'([\w.]+)': ", recipe)
                content = npz(dict(zip(names, arrays, strict=True))) if names else npy(*arrays)
                reply = http.post(url, content=content, headers=headers)
            else:
                continue
            assert reply.status_code == 200, (path, reply.text)
            assert not path.endswith("import") or reply.json()["cases"]
            tried.add(media_type)
    assert len(tried) == 5


def test_a_case_goes_from_the_suite_to_its_data(http):
    cases = http.get("/v1/operators/hypot/cases", params={"seed": 3, "dtype": "fp16"}).json()["cases"]
    assert cases != http.get("/v1/operators/hypot/cases", params={"dtype": "fp16"}).json()["cases"]
    assert http.get("/v1/operators/hypot/cases", params={"sead": 3}).json()["code"] == "unknown_key"
    for case in cases[:10]:
        as_text = http.post("/v1/cases/data", json=case).json()
        archive = loaded(http.post("/v1/cases/data", json=case, headers={"accept": "application/x-npz"}).content)
        assert list(archive) == ["inputs.x1", "inputs.x2", "outputs.y"]
        assert archive["outputs.y"].tobytes() == from_json(as_text["outputs"]["y"]).tobytes()
        ran = http.post("/v1/operators/hypot/run", json={"inputs": as_text["inputs"]}).json()
        assert ran["outputs"] == as_text["outputs"]
