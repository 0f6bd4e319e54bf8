"""A sentence model on ONNX as the embedder. It needs the `onnx` extra."""

from collections.abc import Sequence

import numpy as np

from dedrift.model.errors import DedriftError
from dedrift.signatures.embedding import Vectors


class SentenceModel:
    def __init__(self, name: str) -> None:
        try:
            from fastembed import TextEmbedding
        except ImportError:
            raise DedriftError(f"The embedder {name!r} needs dedrift's `onnx` extra.") from None
        self._model = TextEmbedding(name)

    def __call__(self, texts: Sequence[str]) -> Vectors:
        vectors = np.array(list(self._model.embed(texts)))
        return np.rint(vectors * 127 / np.abs(vectors).max(axis=1, keepdims=True)).astype(np.int8)
