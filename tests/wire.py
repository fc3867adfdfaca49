"""Bodies made, and replies read, with numpy and the standard library alone, as a user would."""

import io
import json

import ml_dtypes
import numpy as np

BF16 = np.dtype(ml_dtypes.bfloat16)
FLOAT_DTYPES = [np.dtype("float16"), BF16, np.dtype("float32"), np.dtype("float64")]
DTYPES = [*FLOAT_DTYPES, *(np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)), np.dtype(bool)]


def random_bits(dtype, shape, seed=0):
    dtype, size = np.dtype(dtype), int(np.prod(shape))
    raw = np.random.default_rng(seed).integers(0, 2 if dtype.kind == "b" else 256, size * dtype.itemsize, np.uint8)
    return raw.view(dtype).reshape(shape)


def npy(*arrays):
    file = io.BytesIO()
    for array in arrays:
        np.save(file, array)
    return file.getvalue()


def npy_with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


def npz(members, save=np.savez):
    file = io.BytesIO()
    save(file, **members)
    return file.getvalue()


def loaded(content):
    """One array, or a dict of them."""

    def named(array):
        return array.view(BF16) if array.dtype.kind == "V" else array

    result = np.load(io.BytesIO(content))
    return named(result) if isinstance(result, np.ndarray) else {name: named(result[name]) for name in result}


def values_of(array):
    with np.errstate(invalid="ignore"):
        return (array.astype("float64") if array.dtype in FLOAT_DTYPES else array).tolist()


def as_json(array):
    return {"dtype": array.dtype.name, "shape": list(array.shape), "data": values_of(array.reshape(-1))}


def strict_json(content):
    def refuse(token):
        raise AssertionError(f"{token} is not JSON")

    return json.loads(content, parse_constant=refuse)


def from_json(tensor):
    dtype = BF16 if tensor["dtype"] == "bfloat16" else np.dtype(tensor["dtype"])
    data = [float(each) for each in tensor["data"]] if dtype in FLOAT_DTYPES else tensor["data"]
    return np.array(data, dtype).reshape(tensor["shape"])


def assert_same(actual, expected):
    """Bit for bit, except that any NaN equals any other."""
    assert (actual.dtype.name, actual.shape) == (expected.dtype.name, expected.shape)
    actual, expected = (np.array(each, each.dtype.newbyteorder("="), ndmin=1) for each in (actual, expected))
    with np.errstate(invalid="ignore"):
        both_nan = (actual != actual) & (expected != expected)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits)[~both_nan], expected.view(bits)[~both_nan])


def triangles(size, dtype="float32"):
    """Two legs and their hypotenuse, all exact in every float dtype."""
    scale = (np.arange(size) % 13 + 1).astype(dtype)
    return tuple((scale * side).astype(dtype) for side in (3, 4, 5))
