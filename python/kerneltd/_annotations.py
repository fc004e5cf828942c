"""The JSON that carries an estimator's Python-side state inside its model file."""

import base64
import json
from typing import Any

import numpy as np


def encode(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, default=_encode_array).encode()


def decode(text: bytes) -> dict[str, Any]:
    return json.loads(text, object_hook=_decode_array) if text else {}


def _encode_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    array = np.asarray(value, dtype="<f8")
    return {"float64": base64.b64encode(array.tobytes()).decode(), "shape": array.shape}


def _decode_array(fields: dict[str, Any]) -> Any:
    if fields.keys() != {"float64", "shape"}:
        return fields
    return np.frombuffer(base64.b64decode(fields["float64"]), "<f8").reshape(fields["shape"]).copy()
