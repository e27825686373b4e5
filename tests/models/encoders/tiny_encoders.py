"""Encoders of each supported type, with random weights and tokenizers trained on the fixture."""

from unittest import mock

import torch
import transformers
from allennlp.commands.train import train_model
from allennlp.common import Params
from allennlp.common.params import with_overrides
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from qafeatures.corpus import read_examples
from tests.tiny import DATA, Built, config, contained

SIZES = {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 24}
SPECIAL_IDS = {f"{role}_token_id": 1 for role in ("pad", "bos", "eos", "cls", "sep")}


def word_pieces(texts):
    """Built by hand, since the trainer's ties fall differently in each process."""
    words = sorted({word for text in texts for word in text.lower().split() if word.isalpha()})
    letters = sorted(set("".join(texts).lower()) - {" "})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *letters, *(f"##{c}" for c in letters)]
    pieces = dict.fromkeys(pieces + [word[:5] for word in words])
    tokenizer = Tokenizer(models.WordPiece({p: n for n, p in enumerate(pieces)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(["[PAD]", "[UNK]", "[CLS]", "[SEP]"])
    return tokenizer


def byte_pairs(texts):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=420,
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), True, False)
    return tokenizer


def sentence_pieces(texts):
    """Characters, words' beginnings, and the pairs of characters that stand twice in Chinese."""
    joined = " ".join(texts)
    pairs = {joined[at : at + 2] for at in range(len(joined)) if joined[at] >= "一"}
    pieces = {*joined, "▁", *(f"▁{word[:4]}" for word in joined.split() if word.isascii())}
    pieces |= {pair for pair in pairs if pair.isalpha() and joined.count(pair) > 1}
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer = Tokenizer(models.Unigram([(p, -1.0) for p in specials + sorted(pieces)], 3))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    tokenizer.add_special_tokens(specials)
    return tokenizer


KINDS = {
    "bert": (word_pieces, {"intermediate_size": 40}),
    "distilbert": (word_pieces, {"hidden_dim": 40}),
    "roberta": (byte_pairs, {"intermediate_size": 40, "type_vocab_size": 1}),
    "xlm-roberta": (sentence_pieces, {"intermediate_size": 40, "type_vocab_size": 1}),
    # One that has no fast path, and whose table is narrower than its layers.
    "electra": (word_pieces, {"intermediate_size": 40, "embedding_size": 16}),
    # Its second layer sees only a few positions on either side, and its head has a hidden layer.
    "modernbert": (byte_pairs, {"intermediate_size": 40, "local_attention": 8} | SPECIAL_IDS),
}


def fixture_texts():
    return sorted({text for each in read_examples(DATA) for text in (each.passage, each.question)})


def save_encoder(folder, kind="bert", head=False, texts=None, seed=0):
    make_tokenizer, options = KINDS[kind]
    tokenizer = make_tokenizer(texts or fixture_texts())
    tokenizer.enable_truncation(16)  # as sentence-transformers' files have
    transformers.TokenizersBackend(tokenizer_object=tokenizer).save_pretrained(folder)
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=tokenizer.get_vocab_size(), initializer_range=0.2, **SIZES, **options
    )
    config.num_labels = 2 if head else 1  # as a reranker has
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        auto = transformers.AutoModelForQuestionAnswering if head else transformers.AutoModel
        auto.from_config(config).save_pretrained(folder)
    return str(folder)


def encoder_config(folder, overrides=None, plus=None):
    """`tests.tiny.config` for the encoder, which has no vectors and no hidden size."""
    params = config("encoder", plus=plus).as_dict(quiet=True)
    embedder = params["model"]["text_field_embedder"]
    embedder.pop("hidden_size", None)
    embedder["token_embedders"]["tokens"].pop("pretrained_file", None)
    tiny = {"model.encoder.name": str(folder), "trainer.callbacks": []}
    return Params(with_overrides(with_overrides(params, tiny), overrides or {}))


def train_encoder(folder, run, overrides=None, plus=None, **options):
    with contained():
        train_model(encoder_config(folder, overrides, plus), run, **options)
    return run


class BuiltEncoder(Built):
    def __init__(self, folder, overrides=None, plus=None):
        with mock.patch("tests.tiny.config", encoder_config):
            super().__init__(folder, overrides, plus)
