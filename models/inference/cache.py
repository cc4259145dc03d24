"""Derived networks, kept in the user's cache folder. They hold weights only, and can be deleted at any time."""

import contextlib
import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnxruntime
import platformdirs

DIGEST = hashlib.sha256().digest_size


def cached(name: str, derive: Callable[[], bytes]) -> bytes:
    """`name` tells the stored weights and the form. Where nothing can be written, it is derived each time."""
    recipe = b"".join(path.read_bytes() for path in map(Path(__file__).with_name, ("rewriting.py", "tuning.py")))
    made_by = hashlib.sha256(recipe + onnxruntime.__version__.encode()).hexdigest()[:12]
    path = platformdirs.user_cache_path("priorcheck") / f"{name}-{made_by}.tuned"
    with contextlib.suppress(OSError):
        with path.open("rb") as file:
            digest, content = file.read(DIGEST), file.read()
        if hashlib.sha256(content).digest() == digest:
            return content
    content = derive()
    with contextlib.suppress(OSError):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        for older in path.parent.glob(f"{name}-*.tuned"):
            older.unlink(missing_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            Path(scratch, "draft").write_bytes(hashlib.sha256(content).digest() + content)
            Path(scratch, "draft").replace(path)
    return content
