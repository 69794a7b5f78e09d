"""The browser's runtime, onnxruntime-web: one pinned version, checked by its hashes."""

import hashlib
import io
import tarfile
from contextlib import suppress
from pathlib import Path

import httpx

from keyout.encoders.cache import cache_folder
from keyout.errors import KeyoutError, first_line, malformed
from keyout.files import replacing
from keyout.progress import say

VERSION = "1.31.1"
ADDRESS = f"https://registry.npmjs.org/onnxruntime-web/-/onnxruntime-web-{VERSION}.tgz"
HASHES = {
    "ort-wasm-simd-threaded.mjs": (
        "30ed0b5cd1182ede931fea448afb567d4dc705ec957af09f108a2be5f770dac3"
    ),
    "ort-wasm-simd-threaded.wasm": (
        "4b884c203b0fa48d057be3332c65513ff85aa3c5bddd6946acc0fab7ecda001d"
    ),
    "ort.wasm.min.mjs": "c21d9c326d453a4a61398270c804d5979e118540597cb0c07f7b3d64e6098234",
}


def runtime_files(given: Path | None) -> dict[str, bytes]:
    """From a folder or an npm tarball if one is `given`; otherwise downloaded, once."""
    kept = cache_folder() / "runtime" / VERSION
    if given:
        return _checked(_in_folder(given) if given.is_dir() else _in_tarball(given), given)
    with suppress(KeyoutError):
        return _checked(_in_folder(kept), kept)
    say(f"Downloading onnxruntime-web {VERSION}. This happens once.")
    try:
        content = httpx.get(ADDRESS, follow_redirects=True, timeout=120).raise_for_status().content
    except httpx.HTTPError as error:
        raise KeyoutError(
            f"Can't download the browser's runtime ({first_line(error)}). Get it with "
            f"npm pack onnxruntime-web@{VERSION}, and give that file to --runtime."
        ) from error
    found = _checked(_in_tarball(io.BytesIO(content)), ADDRESS)
    with suppress(KeyoutError):
        for name, own in found.items():
            with replacing(kept / name) as stream:
                stream.write(own)
    return found


def _in_folder(folder: Path) -> dict[str, bytes]:
    paths = {name: min(folder.rglob(name), default=None) for name in HASHES}
    return {name: path.read_bytes() for name, path in paths.items() if path}


def _in_tarball(file: Path | io.BytesIO) -> dict[str, bytes]:
    with malformed("The runtime", "npm's tarball of onnxruntime-web"):
        stream = io.BytesIO(file.read_bytes()) if isinstance(file, Path) else file
        with tarfile.open(fileobj=stream) as archive:
            members = {name: archive.extractfile(f"package/dist/{name}") for name in HASHES}
            return {name: member.read() for name, member in members.items() if member}


def _checked(found: dict[str, bytes], origin: object) -> dict[str, bytes]:
    for name, expected in HASHES.items():
        if hashlib.sha256(found.get(name, b"")).hexdigest() != expected:
            raise KeyoutError(
                f"{origin} lacks the {name} of onnxruntime-web {VERSION}, or it has been changed. "
                f"Get it with npm pack onnxruntime-web@{VERSION}."
            )
    return found
