"""A sentence model on ONNX as the embedder. It needs the `onnx` extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dedrift.errors import DedriftError, did_you_mean
from dedrift.signatures.embedding import MAX_CHARACTERS, Vectors
from dedrift.text import shortened

_LEVELS = 15  # on each side of zero: vectors compress to half, and distances move by under 0.02
_WEIGHTS = "onnx/model.onnx"
_SETTINGS = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


class SentenceModel:
    """A model that fastembed lists, or a Hugging Face repository with mean-pooled ONNX weights."""

    def __init__(self, name: str) -> None:
        setting = f"dedrift.toml: embeddings.model is {name!r}"
        if "/" not in name:
            hint = did_you_mean(name.lower(), ("hash", "none"))
            raise DedriftError(f'{setting}, but must be "hash", "none" or OWNER/MODEL.{hint}')
        try:
            self._model = _load(name)
        except ImportError:
            raise DedriftError(
                f'{setting}, which needs the `onnx` extra. Install fastembed, or use "hash".'
            ) from None
        except Exception as error:  # the hub, the tokenizer and the runtime each have their own
            cause = shortened(" ".join(str(error).split()), 300)
            raise DedriftError(
                f"{setting}, which cannot be loaded. Check the name and the network. {cause}"
            ) from error

    def __call__(self, texts: Sequence[str]) -> Vectors:
        readable = [text[:MAX_CHARACTERS].encode(errors="replace").decode() for text in texts]
        # One at a time, so that a vector never depends on the rest of its batch.
        vectors = np.array(list(self._model.embed(readable, batch_size=1)))
        largest = np.abs(vectors).max(axis=1, keepdims=True).clip(min=1e-12)
        quantised: Vectors = np.rint(vectors * _LEVELS / largest).astype(np.int8)
        return quantised


def _load(name: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub.constants import HF_HUB_CACHE

    if name.lower() in {model["model"].lower() for model in TextEmbedding.list_supported_models()}:
        # By default it caches in a temporary directory, and its threads spin on a busy machine.
        return TextEmbedding(name, cache_dir=HF_HUB_CACHE, threads=1)
    _download(name)  # fails at once on a wrong name, where fastembed retries for 40 seconds
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), 0, _WEIGHTS)
    return _load(name)


def _download(name: str) -> None:
    """What is cached stays as it is, so a new upload cannot move the vectors."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for file in (*_SETTINGS, _WEIGHTS):
        if not isinstance(try_to_load_from_cache(name, file), str):
            hf_hub_download(name, file)
