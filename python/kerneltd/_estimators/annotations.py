"""An estimator's Python-side state inside its model file: JSON, a zero byte, and raw arrays."""

import base64
import json
from typing import Any

import numpy as np

from .._data.tables import NamedColumns, named
from .._lstd.bandwidth import Preparation, PreparedBandwidth


def encode(fields: dict[str, Any]) -> bytes:
    arrays = bytearray()

    def describe(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, bytes):
            arrays.extend(value)
            return {"bytes": len(arrays) - len(value), "length": len(value)}
        array, offset = np.asarray(value, dtype="<f8"), len(arrays)
        arrays.extend(array.tobytes())
        extras = vars(value) if isinstance(value, (PreparedBandwidth, NamedColumns)) else {}
        return {"float64": offset, "shape": array.shape} | extras

    text = json.dumps(fields, default=describe)
    return b"".join([text.encode(), b"\0", arrays])


def decode(annotations: bytes) -> dict[str, Any]:
    text, _, arrays = annotations.partition(b"\0")

    def restore(fields: dict[str, Any]) -> Any:
        if fields.keys() == {"bytes", "length"}:
            return arrays[fields["bytes"] : fields["bytes"] + fields["length"]]
        if not fields.keys() >= {"float64", "shape"}:
            return fields
        place, shape = fields.pop("float64"), fields.pop("shape")
        # Format 1 has the array itself in place of its offset, in base 64.
        buffer, offset = (base64.b64decode(place), 0) if isinstance(place, str) else (arrays, place)
        count = int(np.prod(shape))
        array = np.frombuffer(buffer, "<f8", count, offset).reshape(shape).copy()
        if "names" in fields:
            return named(array, fields["names"])
        return Preparation(**fields).carried_by(array)

    return json.loads(text, object_hook=restore) if text else {}
