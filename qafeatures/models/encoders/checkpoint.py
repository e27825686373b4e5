"""Loading an encoder through transformers, and storing in a run all of it but its weights."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import transformers
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from tokenizers.processors import BertProcessing
from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer, PreTrainedModel
from transformers.modeling_utils import no_init_weights

from qafeatures.errors import SetupError
from qafeatures.files import write_text
from qafeatures.models.encoders.source import CONFIG_FILE, encoder_folder

#: Not "tokenizer.json": from that file alone, transformers would guess the other settings.
PIECES_FILE = "pieces.json"
_HEAD = "qa_outputs"
#: In a stored config: whether the pretrained weights had a question-answering head.
_KEPT_HEAD = "pretrained_head"


@dataclass(frozen=True)
class Checkpoint:
    model: PreTrainedModel
    tokenizer: Tokenizer
    has_head: bool

    def store(self, folder: Path) -> None:
        config = json.loads(self.model.config.to_json_string(use_diff=False))
        config = {key: value for key, value in config.items() if not key.startswith("_")}
        text = json.dumps(config | {_KEPT_HEAD: self.has_head}, indent=2)
        write_text(folder / CONFIG_FILE, text + "\n")
        write_text(folder / PIECES_FILE, self.tokenizer.to_str())


def load_checkpoint(name: str, with_weights: bool) -> Checkpoint:
    """`name` may also be a folder that `store` wrote. Without weights, the values are arbitrary."""
    stored = not with_weights and (Path(name) / PIECES_FILE).exists()
    folder = Path(name) if stored else encoder_folder(name, download=True)
    with _loading(name):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if not _is_plain_encoder(config):
            raise _unfit(name, config.model_type)
        config.num_labels = 2  # a start and an end, whatever a classifier had
        if with_weights:
            model, found = AutoModelForQuestionAnswering.from_pretrained(
                folder, config=config, output_loading_info=True
            )
            missing = found["missing_keys"]
        else:
            with no_init_weights():
                model = AutoModelForQuestionAnswering.from_config(config).float()
            missing = [] if getattr(config, _KEPT_HEAD, False) else [_HEAD]
        tokenizer = Tokenizer.from_file(str(folder / PIECES_FILE)) if stored else _tokenizer(folder)
    if not hasattr(model, _HEAD):
        raise _unfit(name, config.model_type)
    if absent := [key for key in missing if not key.startswith(_HEAD)]:
        raise SetupError(
            f"The weights of {name} do not fit its {CONFIG_FILE}: {absent[0]} is absent."
        )
    if tokenizer.get_vocab_size() > config.vocab_size:
        raise SetupError(
            f"The tokenizer of {name} has more pieces than its model. Is it another's?"
        )
    return Checkpoint(model, tokenizer, has_head=not missing)


def stand_in() -> Checkpoint:
    """A tiny BERT, around which a config is checked while its own encoder is not at hand."""
    tokenizer = Tokenizer(WordLevel({"?": 0}, unk_token="?"))
    tokenizer.post_processor = BertProcessing(("?", 0), ("?", 0))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=1, num_hidden_layers=1, **sizes)
    return Checkpoint(AutoModelForQuestionAnswering.from_config(config), tokenizer, has_head=False)


def _is_plain_encoder(config: transformers.PretrainedConfig) -> bool:
    """Every position must see every other, which in Longformer takes a mask that we do not give."""
    return (
        not (config.is_encoder_decoder or config.is_decoder or config.model_type == "longformer")
        and type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        and type(config) in transformers.MODEL_FOR_QUESTION_ANSWERING_MAPPING
    )


def _tokenizer(folder: Path) -> Tokenizer:
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (ValueError, AttributeError):
        # Transformers 5 writes classes and options that 4 lacks, and a file that needs neither.
        if not (folder / "tokenizer.json").exists():
            raise
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    if not tokenizer.is_fast:
        raise ValueError("its tokenizer gives no character offsets")
    return tokenizer.backend_tokenizer


def _unfit(name: str, kind: str) -> SetupError:
    return SetupError(
        f'{name} is of the type "{kind}", which cannot be read as an encoder with a span head. '
        "Choose one such as BERT, DistilBERT, RoBERTa or XLM-R."
    )


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Transformers warns of every new head, and tells of a damaged file in many ways."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    except SetupError:
        raise
    except Exception as error:  # the tokenizers library raises this very class
        cause = str(error).strip().partition("\n")[0]
        raise SetupError(f"The encoder {name} cannot be loaded: {cause}") from None
    finally:
        transformers.logging.set_verbosity(verbosity)
