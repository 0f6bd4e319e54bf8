"""The extractor that a project's settings describe. Every check imports this, so it stays light."""

import hashlib
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from dedrift.agents.loading import load_function, module_source
from dedrift.config import Config
from dedrift.errors import DedriftError
from dedrift.signatures.registry import SIGNATURES
from dedrift.suite.canary import digest
from dedrift.suite.pattern import compile_pattern
from dedrift.text import shortened

if TYPE_CHECKING:
    from dedrift.signatures.embedding import Embedder
    from dedrift.signatures.extract import Extractor
    from dedrift.signatures.refusal import Classifier, Refusals

# Raise these with any change that gives a stored record other values, or another vector. Adding or
# removing a signature needs neither.
EXTRACTOR_VERSION = 6
EMBEDDER_VERSION = 1


def identity(config: Config, directory: Path) -> dict[str, str]:
    """What the signatures depend on. A change recomputes them, and opens an epoch."""
    settings = config.signatures
    stored = sorted(name for name, entry in SIGNATURES.items() if entry.measure or entry.note)
    extractor = f"v{EXTRACTOR_VERSION} {digest(stored)}"
    if settings.refusal_patterns:
        extractor += f", patterns {digest(sorted(set(settings.refusal_patterns)))}"
    if spec := settings.refusal_classifier:
        extractor += f", {spec} {hashlib.sha256(module_source(spec, directory)).hexdigest()[:12]}"
    return {"extractor": extractor, "embedder": f"{config.embeddings.model} v{EMBEDDER_VERSION}"}


def differ_only_in_refusals(one: str, other: str) -> bool:
    """Of two identities, as JSON."""

    def rest(key: str) -> tuple[str, str]:
        parts = json.loads(key)
        return parts["extractor"].partition(",")[0], parts["embedder"]

    return rest(one) == rest(other)


def build_extractor(config: Config, directory: Path) -> "Extractor":
    from dedrift.signatures.extract import Extractor

    return Extractor(build_refusals(config, directory), _embedder(config.embeddings.model))


def build_refusals(config: Config, directory: Path) -> "Refusals":
    from dedrift.signatures.refusal import Refusals

    settings = config.signatures
    for pattern in settings.refusal_patterns:
        try:
            if compile_pattern(pattern).search(""):
                raise ValueError(f"{pattern!r} matches even an empty answer")
        except ValueError as error:
            raise DedriftError(f"dedrift.toml: signatures.refusal_patterns: {error}.") from None
    spec = settings.refusal_classifier
    return Refusals(settings.refusal_patterns, _classifier(spec, directory) if spec else None)


def _classifier(spec: str, directory: Path) -> "Classifier":
    function = load_function(spec, directory)

    def classify(text: str) -> bool | None:
        try:
            with redirect_stdout(sys.stderr):
                verdict = function(text)
            if verdict is not None and verdict not in (True, False):
                raise TypeError(f"it returned {verdict!r:.60}, not True, False or None")
        except (Exception, SystemExit) as error:
            raise DedriftError(
                f"The refusal classifier {spec} failed on the answer {shortened(text, 60)!r}: "
                f"{type(error).__name__}: {error}. Fix it, and run the command again."
            ) from error
        return None if verdict is None else bool(verdict)

    return classify


def _embedder(model: str) -> "Embedder | None":
    from dedrift.project.sentence_model import SentenceModel
    from dedrift.signatures.embedding import hash_vectors

    if model == "none":
        return None
    return hash_vectors if model == "hash" else SentenceModel(model)
