"""Finding a model's files: in a folder, in the Hugging Face cache, or on the hub."""

import sys
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

from dormio import ModelError

_CONNECT_SECONDS = 5


def fetch(model: str, names: Sequence[str]) -> list[Path]:
    """The local paths of these files. The hub is asked only for what is not here yet."""
    folder = Path(model).expanduser()
    if folder.is_dir() or folder.is_absolute() or model.startswith("."):
        return [_in_folder(folder, name) for name in names]
    try:
        return [_from_hub(model, name) for name in names]
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the file system's
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else type(error).__name__
        raise ModelError(f"cannot download the embedder {model} from the Hugging Face hub ({cause})") from error


def _in_folder(folder: Path, name: str) -> Path:
    for path in (folder / name, folder / Path(name).name):
        if path.is_file():
            return path
    raise ModelError(f"the embedder's folder {folder} has no {name}")


def _from_hub(model: str, name: str) -> Path:
    cached = try_to_load_from_cache(model, name)
    if isinstance(cached, str):
        return Path(cached)
    # A download retries for a long while when there is no network; this one request fails at once.
    megabytes = (get_hf_file_metadata(hf_hub_url(model, name), timeout=_CONNECT_SECONDS).size or 0) / 1e6
    if name.endswith(".onnx"):
        print(f"Downloading the embedder {model} ({megabytes:.0f} MB, first use only)", file=sys.stderr)
    return Path(hf_hub_download(model, name))
