"""Finding a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import constants

from dormio import ModelError

_CONNECT_SECONDS = 5
_log = logging.getLogger("dormio.onnx")


def fetch(model: str, name: str, substitutes: Sequence[str] = ()) -> Path:
    """The local path of a model's file. If it cannot be had, that of a substitute which is here already."""
    try:
        return _local(model, name) or _download(model, name)
    except ModelError as error:
        for substitute in substitutes:
            if path := _local(model, substitute):
                _log.info("Using %s: %s", substitute, error)
                return path
        raise


def needs_download(model: str, name: str) -> bool:
    return not _folder(model) and not _local(model, name)


def _folder(model: str) -> Path | None:
    folder = Path(model).expanduser()
    return folder if folder.is_dir() or folder.is_absolute() or model.startswith(".") else None


def _local(model: str, name: str) -> Path | None:
    if folder := _folder(model):
        return next((path for path in (folder / name, folder / Path(name).name) if path.is_file()), None)
    # The cache's layout is documented, and the hub's own lookup takes longer to import than the model does to load.
    cache = Path(constants.HF_HUB_CACHE, f"models--{model.replace('/', '--')}")
    try:
        path = cache / "snapshots" / (cache / "refs" / "main").read_text(encoding="utf-8") / name
        return path if path.is_file() else None
    except OSError:
        return None


def _download(model: str, name: str) -> Path:
    if folder := _folder(model):
        raise ModelError(f"the embedder's folder {folder} has no {name}")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        # A download retries for a long while when there is no network; this one request fails at once.
        megabytes = (get_hf_file_metadata(hf_hub_url(model, name), timeout=_CONNECT_SECONDS).size or 0) / 1e6
        if name.endswith(".onnx"):
            print(f"Downloading the embedder {model} ({megabytes:.0f} MB, first use only)", file=sys.stderr)
        return Path(hf_hub_download(model, name))
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the file system's
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise ModelError(f"cannot download the embedder {model} from the Hugging Face hub ({cause})") from error
