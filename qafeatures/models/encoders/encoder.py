"""A pretrained encoder with its tokenizer and its span head, loaded through transformers.

A run's folder stores the encoder's config and tokenizer, and its weights lie with the model's own.
So an archive loads whatever has become of the checkpoint that it started from.
"""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional, Self

import numpy as np
import torch
import transformers
from allennlp.common import FromParams
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.processors import BertProcessing
from torch import Tensor
from transformers import AutoConfig, AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers.initialization import no_init_weights

from qafeatures.archive_format import asset_path
from qafeatures.errors import MissingPiece, SetupError
from qafeatures.files import write_text
from qafeatures.models.encoders.packed import PackedEncoder, can_pack
from qafeatures.models.encoders.relative_positions import (
    has_relative_positions,
    with_relative_positions,
)
from qafeatures.models.encoders.source import CONFIG_FILE, encoder_folder
from qafeatures.models.hardware import send
from qafeatures.models.layers.fusion import zero_linear
from qafeatures.runtime.pieces import DEPTHS, PieceTokenizer


def read_padded(
    body: PreTrainedModel, vectors: Tensor, types: Tensor, lengths: Sequence[int]
) -> Tensor:
    """The final states of `body`. The other arguments are those of `Encoder.forward`."""
    sizes = np.array(lengths)[:, None]
    steps = np.arange(max(lengths))
    inside = steps < sizes  # (windows, longest)
    sources = send(((sizes.cumsum(0) - sizes + steps) * inside).ravel(), vectors.device)
    rows = vectors.index_select(0, sources).unflatten(0, inside.shape)
    mask = send(inside.astype(np.int64), vectors.device)
    states = read_rows(body, rows, types[sources].view(inside.shape), mask).flatten(0, 1)
    return states.index_select(0, send(np.flatnonzero(inside), vectors.device))


def read_rows(body: PreTrainedModel, vectors: Tensor, types: Tensor, mask: Tensor | None) -> Tensor:
    """The final states of `body`, as (windows, longest, width), for one window in each row.

    Args:
        body: The encoder without its head.
        vectors: The pieces' embeddings, as (windows, longest, the table's width).
        types: Each position's token type.
        mask: 1 for a piece and 0 for padding, or None if there is no padding.
    """
    typed = getattr(body.config, "type_vocab_size", 0) > 1
    more = {"token_type_ids": types} if typed else {}
    return body(inputs_embeds=vectors, attention_mask=mask, **more)[0]


#: Not "tokenizer.json": from that file alone, transformers would guess the other settings.
PIECES_FILE = "pieces.json"
_ASSET = "encoder"
#: The key of a stored config that says whether the pretrained weights had a span head.
_KEPT_HEAD = "pretrained_head"
_FREEZES = ("nothing", "pieces", "all")
#: Until the model learns otherwise, a cut inside a piece has this much less logit than its edge.
_INSIDE = -3.0
#: The standard deviation of a new head's weights, as in BERT.
_NEW_HEAD_SPREAD = 0.02


class Encoder(torch.nn.Module, FromParams):
    """A pretrained transformer that reads subword pieces, with a head that points at a span.

    Args:
        name: A model's name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        freeze: What is not trained. It is "nothing", "pieces" (the table of subword embeddings),
            "all", or a number n for the embeddings and the first n layers.
        dropout: One rate in place of all the encoder's own.
        load_weights: If false, only the shape is built. A `name` of null then gives a tiny BERT.
        serialization_dir: The run's folder, which AllenNLP passes in.
    """

    def __init__(
        self,
        name: Optional[str],
        freeze: Any = "pieces",  # as an int, AllenNLP would turn `true` into one layer
        dropout: Optional[float] = None,
        load_weights: bool = True,
        serialization_dir: Optional[str] = None,
    ) -> None:
        super().__init__()
        if not name and load_weights:
            raise SetupError("model.encoder.name must be a hub name or a folder.")
        if not (freeze in _FREEZES or (type(freeze) is int and freeze >= 0)):
            raise SetupError(
                f"model.encoder.freeze cannot be {freeze!r}. Choose from {', '.join(_FREEZES)}, "
                "or give the number of layers to freeze."
            )
        if dropout is not None and not 0 <= dropout < 1:
            raise SetupError(
                f"model.encoder.dropout must be at least 0 and below 1, not {dropout}."
            )
        checkpoint = load_checkpoint(name, load_weights) if name else _stand_in()
        self.tokenizer = PieceTokenizer(checkpoint.tokenizer)
        self.body: Any = checkpoint.model.base_model.train()
        # The optimiser's groups go by name, and only a new head is to have the higher rate.
        self._head_name = "head" if checkpoint.has_head else "new_head"
        self.add_module(self._head_name, checkpoint.head)
        #: The layers between the body and the linear head. Only ModernBERT has any.
        self.before_head = checkpoint.before_head.train()
        self.new_cuts = zero_linear(self.width, 2 * (DEPTHS - 1))
        #: The most positions that a window may have, where that is known.
        self.positions = self._count_positions() if name else None
        self._freeze(freeze if name else "nothing")
        if dropout is not None:
            self._set_dropout(dropout)
        self._packed = PackedEncoder(self.body) if can_pack(self.body) else None
        self.register_load_state_dict_post_hook(_forget_cast_weights)
        if name and serialization_dir:
            folder = asset_path(serialization_dir, _ASSET)
            if Path(name) != folder:
                checkpoint.store(folder)

    @property
    def table(self) -> torch.nn.Embedding:
        return self.body.get_input_embeddings()

    @property
    def width(self) -> int:
        return self.body.config.hidden_size

    def forward(self, vectors: Tensor, types: Tensor, lengths: Sequence[int]) -> Tensor:
        """The body's final states, as (positions, width), for windows that lie end to end.

        Args:
            vectors: The pieces' embeddings, as (positions, the table's width).
            types: Each position's token type.
            lengths: The number of positions in each window.
        """
        if self._packed and vectors.device.type == "cpu":
            return self._packed(vectors, types, lengths)
        return read_padded(self.body, vectors, types, lengths)

    def point(self, states: Tensor) -> Tensor:
        """The start and end logits of `states`, as (positions, 2, DEPTHS), always in fp32."""
        with torch.autocast("cuda" if states.is_cuda else "cpu", enabled=False):
            edges = self.get_submodule(self._head_name)(states).unsqueeze(2)
            cuts = self.new_cuts(states).unflatten(1, (2, -1))
        return torch.cat([edges, edges + cuts + _INSIDE], dim=2)

    def train(self, mode: bool = True) -> Self:
        _forget_cast_weights(self)
        return super().train(mode)

    def _count_positions(self) -> int | None:
        """RoBERTa's positions begin after its padding id."""
        count = getattr(self.body.config, "max_position_embeddings", None)
        table = getattr(getattr(self.body, "embeddings", None), "position_embeddings", None)
        padding = getattr(table, "padding_idx", None)
        return count if count is None or padding is None else count - padding - 1

    def _freeze(self, freeze: int | str) -> None:
        if freeze == "pieces":
            self.table.requires_grad_(False)
        elif freeze == "all":
            self.body.requires_grad_(False)
        elif isinstance(freeze, int):
            count = self.body.config.num_hidden_layers
            stacks = (each for each in self.body.modules() if isinstance(each, torch.nn.ModuleList))
            layers = next((stack for stack in stacks if len(stack) == count), ())
            if freeze > len(layers):
                raise SetupError(
                    f"model.encoder.freeze is {freeze}, but the encoder has {len(layers)} layers "
                    "that can be frozen apart."
                )
            self.body.requires_grad_(False)
            for layer in layers[freeze:]:
                layer.requires_grad_(True)

    def _set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = rate
            if isinstance(getattr(module, "attention_dropout", None), float):  # as in ModernBERT
                vars(module)["attention_dropout"] = rate


def _forget_cast_weights(encoder: Encoder, *_: object) -> None:
    if encoder._packed:
        encoder._packed.forget()


def stored_keys(run: str | os.PathLike[str]) -> dict[str, Any]:
    """The config keys that rebuild the encoder from the folder `run`, ready for its weights."""
    return {"name": str(asset_path(run, _ASSET)), "load_weights": False}


def outline_keys(name: object, require_files: bool, unread: bool) -> dict[str, Any]:
    """The config keys that build only an encoder's shape, so that a config is checked quickly.

    Args:
        name: The config's `model.encoder.name`.
        require_files: Download the encoder if need be. Otherwise a tiny BERT stands in for one
            that is not at hand.
        unread: The run will not read `name`, as in fine-tuning, so the stand-in is always used.
    """
    if not (isinstance(name, str) and name):
        return {}  # for the constructor to refuse
    if not unread:
        with suppress(*() if require_files else (MissingPiece,)):
            encoder_folder(name, download=require_files)
            return {"load_weights": False}
    return {"name": None, "load_weights": False}


@dataclass(frozen=True)
class Checkpoint:
    """A question-answering model as transformers builds it, and its tokenizer."""

    model: PreTrainedModel
    tokenizer: Tokenizer
    #: Whether the span head is pretrained.
    has_head: bool

    @property
    def head(self) -> torch.nn.Linear:
        return getattr(self.model, _head_name(self.model))

    @property
    def before_head(self) -> torch.nn.Module:
        names = ("head", "drop") if self.model.config.model_type == "modernbert" else ()
        return torch.nn.Sequential(*map(self.model.get_submodule, names))

    def store(self, folder: Path) -> None:
        """Write everything but the weights into `folder`."""
        config = json.loads(self.model.config.to_json_string(use_diff=False))
        config = {key: value for key, value in config.items() if not key.startswith("_")}
        text = json.dumps(config | {_KEPT_HEAD: self.has_head}, indent=2)
        write_text(folder / CONFIG_FILE, text + "\n")
        write_text(folder / PIECES_FILE, self.tokenizer.to_str())


def load_checkpoint(name: str, with_weights: bool) -> Checkpoint:
    """Load an encoder in fp32, or refuse it with the reason.

    Args:
        name: A hub name, a folder that `save_pretrained` wrote, or one that `store` wrote.
        with_weights: If false, the weights have arbitrary values.
    """
    stored = not with_weights and (Path(name) / PIECES_FILE).exists()
    folder = Path(name) if stored else encoder_folder(name, download=True)
    with _loading(name):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if not _is_plain_encoder(config):
            raise _unfit(name, config.model_type)
        config.num_labels = 2  # a start and an end, whatever a classifier had
        if with_weights:
            model, has_head = _load_weights(name, folder, config)
        else:
            with no_init_weights():
                model = _model_class(config)._from_config(config, dtype=torch.float32)
            has_head = getattr(config, _KEPT_HEAD, False)
        tokenizer = Tokenizer.from_file(str(folder / PIECES_FILE)) if stored else _tokenizer(folder)
    if not hasattr(model, _head_name(model)):
        raise _unfit(name, config.model_type)
    if tokenizer.get_vocab_size() > config.vocab_size:
        raise SetupError(
            f"The tokenizer of {name} has more pieces than its model. Is it another's?"
        )
    checkpoint = Checkpoint(model, tokenizer, has_head)
    if not has_head:
        torch.nn.init.normal_(checkpoint.head.weight, std=_NEW_HEAD_SPREAD)
        torch.nn.init.zeros_(checkpoint.head.bias)
    return checkpoint


def _model_class(config: PreTrainedConfig) -> Any:
    kind = transformers.MODEL_FOR_QUESTION_ANSWERING_MAPPING[type(config)]
    return with_relative_positions(kind) if has_relative_positions(config) else kind


def _load_weights(
    name: str, folder: Path, config: PreTrainedConfig
) -> tuple[PreTrainedModel, bool]:
    """The model with its pretrained weights, and whether they include a span head."""
    # ModernBERT's span head has the same name as the head of its classifiers.
    classifies = any("QuestionAnswering" not in each for each in config.architectures or ())
    model, report = _model_class(config).from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    unloaded = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    if in_body := [key for key in unloaded if key.startswith(f"{model.base_model_prefix}.")]:
        raise SetupError(
            f"The weights of {name} do not fit its {CONFIG_FILE}: {in_body[0]} is absent, or has "
            "another shape."
        )
    return model, not (unloaded or (classifies and _head_name(model) == "classifier"))


def _head_name(model: PreTrainedModel) -> str:
    return "classifier" if model.config.model_type == "modernbert" else "qa_outputs"


def _stand_in() -> Checkpoint:
    """A tiny BERT, around which a config is checked while its own encoder is not at hand."""
    tokenizer = Tokenizer(WordLevel({"?": 0}, unk_token="?"))
    tokenizer.post_processor = BertProcessing(("?", 0), ("?", 0))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = AutoConfig.for_model("bert", vocab_size=1, num_hidden_layers=1, **sizes)
    return Checkpoint(_model_class(config)(config), tokenizer, has_head=False)


def _is_plain_encoder(config: PreTrainedConfig) -> bool:
    """Whether the question and the passage see each other, given only a padding mask."""
    return (
        not (config.is_encoder_decoder or getattr(config, "is_decoder", False))
        and config.model_type != "longformer"  # it needs a mask of global attention
        and type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        and type(config) in transformers.MODEL_FOR_QUESTION_ANSWERING_MAPPING
    )


def _tokenizer(folder: Path) -> Tokenizer:
    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not tokenizer.is_fast:
        raise ValueError("its tokenizer gives no character offsets")
    return tokenizer.backend_tokenizer


def _unfit(name: str, kind: str) -> SetupError:
    return SetupError(
        f'{name} is of the type "{kind}", which cannot be read as an encoder with a span head. '
        "Choose one such as BERT, DistilBERT, RoBERTa, XLM-R or ModernBERT."
    )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Keep transformers quiet, and turn its many errors for a damaged file into one line."""
    verbosity = transformers.logging.get_verbosity()
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except SetupError:
        raise
    except Exception as error:  # the tokenizers library raises this very class
        cause = str(error).strip().partition("\n")[0]
        raise SetupError(f"The encoder {name} cannot be loaded: {cause}") from None
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()
