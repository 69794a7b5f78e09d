"""`keyout.cache`"""

from typing import Any

from keyout.encoders.cache import FOLDERS, EmbeddingCache, cache_cap, cache_folder, remove, size_of


def cache(*, clear: bool = False) -> dict[str, Any]:
    """Where the cache is and what it holds. Nothing in it is needed for a right result.

    Args:
        clear: Empty it first. Other files in its folder are left alone.
    """
    folder, embeddings = cache_folder(), EmbeddingCache()
    if clear:
        embeddings.clear()
        for name in FOLDERS:
            remove(folder / name)
    entries = embeddings.count()
    embeddings.close()
    sizes = {"embeddings": size_of(embeddings.path)} | {
        name: size_of(folder / name) for name in FOLDERS
    }
    return {"folder": str(folder), "entries": entries, "bytes": sizes, "cap": cache_cap()}
