"""The peers over HTTP: hypot as a FastAPI tutorial would write it, and the same bytes moved with no compute."""

import io

import numpy as np
from fastapi import FastAPI, Response, UploadFile
from pydantic import BaseModel

tutorial = FastAPI()


class Inputs(BaseModel):
    x1: list[float]
    x2: list[float]


def hypot(x1, x2):
    return np.hypot(np.asarray(x1, np.float64), np.asarray(x2, np.float64)).astype(np.float32)


@tutorial.post("/json")
def hypot_of_lists(inputs: Inputs):
    return {"y": hypot(inputs.x1, inputs.x2).tolist()}


@tutorial.post("/files")
def hypot_of_files(x1: UploadFile, x2: UploadFile):
    reply = io.BytesIO()
    np.save(reply, hypot(np.load(x1.file), np.load(x2.file)))
    return Response(reply.getvalue(), media_type="application/x-npy")


async def app(scope, receive, send):
    if scope.get("path") != "/transport":
        return await tutorial(scope, receive, send)
    body, filled = np.empty(int(dict(scope["headers"])[b"content-length"]), np.uint8).data, 0
    while filled < len(body):
        piece = (await receive())["body"]
        body[filled : filled + len(piece)] = piece
        filled += len(piece)
    reply = body[: len(body) // 2]
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(reply))]})
    for at in range(0, len(reply), 1 << 22):
        await send({"type": "http.response.body", "body": reply[at : at + (1 << 22)], "more_body": True})
    await send({"type": "http.response.body"})
