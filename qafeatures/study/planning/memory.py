"""How much memory a study's runs will take, from the sizes of their inputs."""

from collections.abc import Sequence
from pathlib import Path

from qafeatures.models.vectors.files import private_bytes, shared_bytes
from qafeatures.study.planning.jobs import Config, Memory
from qafeatures.training.inputs import Inputs

#: The libraries, a tagger, a small model and a batch's activations.
_PROCESS = 3 << 29
#: For each byte of a data file: its examples, their tokens and their features.
_DATA_FACTOR = 25
_COMPRESSION = {".gz": 4, ".parquet": 4, ".xlsx": 4}
#: For each byte of pretrained weights: they, their gradients, two moments, the best copy, and
#: activations that grow with the model.
_WEIGHTS_FACTOR = 8


def estimate_memory(recipes: Sequence[tuple[Config, Inputs]]) -> Memory:
    """For the largest of the runs. Word vectors are mapped, so runs share most of them."""
    sources = {source for config, _ in recipes for source in _vector_sources(config)}
    vectors = max(map(private_bytes, sources), default=0)
    files = max(sum(_cost(*each) for each in inputs.paths.items()) for _, inputs in recipes)
    return Memory(_PROCESS + vectors + files, sum(map(shared_bytes, sources)))


def _vector_sources(config: Config) -> list[str]:
    embedders = config["model"].get("text_field_embedder", {}).get("token_embedders", {}).values()
    tables = (each for each in embedders if each.get("type") == "word_vectors")
    return [source for each in tables if (source := each.get("pretrained_file"))]


def _cost(role: str, path: Path) -> int:
    if role in ("train", "validation"):
        return _DATA_FACTOR * _COMPRESSION.get(path.suffix, 1) * path.stat().st_size
    return _WEIGHTS_FACTOR * path.stat().st_size if role.startswith("encoder") else 0
