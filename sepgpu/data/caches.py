"""Where downloads are kept, and whether they are allowed."""

import os
import sys
from pathlib import Path


def offline() -> bool:
    return os.environ.get("SEPGPU_OFFLINE", "").strip().lower() not in ("", "0", "false", "no")


def keras_cache() -> Path:
    return Path(os.environ.get("KERAS_HOME") or "~/.keras").expanduser() / "datasets"


def own_cache() -> Path:
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or usual).expanduser() / "sepgpu"
