"""An output's name may not promise a format other than the one that is written there."""

import re
from pathlib import Path

from sepgpu.files import WriteError

_JSON = "json|jsonl|ndjson"
_PAGE = "html?"
_TABLE = "csv|tsv|tab|tex|latex|md|markdown|xls[xmb]?|ods"
_PICTURE = "pdf|ps|eps|png|jpe?g|svg|gif|tiff?|webp|bmp"
_OTHER = (
    "docx?|odt|rtf|pptx?|odp|epub|rst|adoc|org|typ|[qr]md|ipynb|xml|xhtml|mht(ml)?|ya?ml|toml|ini"
    "|parquet|pq|feather|arrow|ipc|orc|avro|np[yz]|h5|hdf5?|nc|mat|pkl|pickle|joblib|pth?"
    "|safetensors|msgpack|bson|sql|sqlite3?|db|duckdb|dta|z?sav|por|xpt|sas7bdat|rds|rda|rdata"
    "|gz|bz2|xz|zst|lz4|zip|tar|tgz|7z|rar"
)
_ANY = "|".join(["txt|text", _JSON, _PAGE, _TABLE, _PICTURE, _OTHER])


def require_json(path: Path | None) -> None:
    if path and _promises(path, _ANY) and not _promises(path, f"{_JSON}|txt|text"):
        raise _refusal(path, "--json writes JSON", ".json")


def require_page(path: Path | None) -> None:
    if path and _promises(path, _ANY) and not _promises(path, _PAGE):
        raise _refusal(path, "--report writes an HTML page", ".html")


def require_folder(path: Path | None) -> None:
    if path and _promises(path, _ANY) and not path.is_dir():
        raise WriteError(
            f"cannot write {path}: this option makes a folder of several files; "
            f"name it {_renamed(path, '')}"
        )


def _promises(path: Path, suffixes: str) -> bool:
    return bool(re.fullmatch(suffixes, path.suffix[1:], re.IGNORECASE))


def _renamed(path: Path, suffix: str) -> Path:
    while _promises(path, _ANY):
        path = path.with_suffix("")
    return path.with_name(path.name + suffix)


def _refusal(path: Path, what: str, suffix: str) -> WriteError:
    others = {
        _JSON: f". For JSON, give --json {path}",
        _PAGE: f". For a page, give --report {path}",
        _TABLE: ". For LaTeX, Markdown and CSV, run sepgpu report RESULTS.json --tables DIR",
        "pdf": ". For a PDF, print the page of --report from a browser",
    }
    other = next((text for kind, text in others.items() if _promises(path, kind)), "")
    return WriteError(f"cannot write {path}: {what}; name it {_renamed(path, suffix)}{other}")
