"""How the kernel shows a value. It imports no library that a cell has not imported first."""

from __future__ import annotations

import base64
import contextlib
import importlib.util
import io
import json
import math
import sys
from collections.abc import Callable
from typing import Any

MEDIA_TYPES = {
    "html": "text/html",
    "markdown": "text/markdown",
    "latex": "text/latex",
    "svg": "image/svg+xml",
    "png": "image/png",
    "jpeg": "image/jpeg",
    "pdf": "application/pdf",
    "javascript": "application/javascript",
    "json": "application/json",
}
BINARY = ("png", "jpeg", "pdf")
# The daemon's limit. JSON that it would drop must not cost a result its other formats.
MAX_JSON_BYTES = 1 << 20
MAX_ITEMS = MAX_JSON_BYTES // 2
PYPLOT = "matplotlib.pyplot"


def is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def plain(value: Any) -> Any:
    """The nearest that JSON has."""
    if is_a(value, "numpy", "generic") or is_a(value, "numpy", "ndarray"):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if any(value is getattr(sys.modules.get("pandas"), name, None) for name in ("NA", "NaT")):
        return None
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def json_text(value: object) -> str:
    return json.dumps(plain(value), ensure_ascii=False, separators=(",", ":"))


def ask(value: object, method: str, **arguments: object) -> Any:
    """What one of IPython's methods gives, without its metadata. None if it fails."""
    # Asking the type passes over classes themselves, and objects that claim every attribute.
    if not hasattr(type(value), method):
        return None
    try:
        answer = getattr(value, method)(**arguments)
    except Exception:
        return None
    return answer[0] if isinstance(answer, tuple) and len(answer) == 2 else answer


def describe(value: Any) -> dict[str, str]:
    """Each format as text: base64 if it is binary, and serialised if it is JSON."""
    bundle = ask(value, "_repr_mimebundle_", include=None, exclude=None)
    bundle = bundle if isinstance(bundle, dict) else {}
    text = bundle.get("text/plain", value)
    fields = {"text": text if isinstance(text, str) else repr(value)}
    found = {
        name: bundle[media] if media in bundle else ask(value, f"_repr_{name}_")
        for name, media in MEDIA_TYPES.items()
    }
    if is_a(value, "matplotlib.figure", "Figure"):
        image = io.BytesIO()
        value.savefig(image, format="png", bbox_inches="tight")
        found["png"] = image.getvalue()
    elif is_a(value, "pandas", "DataFrame") and value.size <= MAX_ITEMS:
        found["data"] = {name: column.tolist() for name, column in value.items()}
    elif found["json"] is None and isinstance(value, (dict, list)) and len(value) <= MAX_ITEMS:
        found["json"] = value

    for name, content in found.items():
        if content is not None and name in ("json", "data"):
            # It may hold itself, for one.
            with contextlib.suppress(Exception):
                text = json_text(content)
                if len(text) <= MAX_JSON_BYTES:
                    fields[name] = text
        elif isinstance(content, bytes):
            encoded = base64.b64encode(content) if name in BINARY else content
            fields[name] = encoded.decode(errors="replace")
        elif isinstance(content, str):
            fields[name] = content
    return fields


class Figures:
    """Displays pyplot's open figures. It is an import hook too, to take over pyplot.show.

    A backend of our own would have to be named in the environment, and break subprocesses.
    """

    def __init__(self, display: Callable[[object], None]) -> None:
        self._display = display
        self._finding = False
        sys.meta_path.insert(0, self)

    def show(self, but: object = None) -> None:
        pyplot = sys.modules.get(PYPLOT)
        for number in pyplot.get_fignums() if pyplot else []:
            figure = sys.modules[PYPLOT].figure(number)
            if figure is not but and figure.axes + figure.images + figure.texts:
                self._display(figure)
        self.discard()

    def discard(self) -> None:
        with contextlib.suppress(Exception):
            sys.modules[PYPLOT].close("all")

    def find_spec(self, name: str, _path: object = None, _target: object = None, /) -> Any:
        if name != PYPLOT or self._finding:
            return None
        self._finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._finding = False
        if spec is None:
            return None
        load = spec.loader.exec_module

        def show(*_arguments: object, **_keywords: object) -> None:
            self.show()

        def load_and_adapt(module: Any) -> None:
            load(module)
            module.show = show

        spec.loader.exec_module = load_and_adapt
        return spec
