import pytest
import torch
from allennlp.data import Batch, Vocabulary
from allennlp.data.data_loaders import MultiProcessDataLoader

from qafeatures.data.fields import collate
from qafeatures.data.loader import MAX_BATCH_TOKENS, BucketLoader, batches_by_length
from tests.tiny import DATA, Built


def make_loader(overrides=None, **options):
    loader = BucketLoader(Built("bidaf/exact_lemma", overrides).reader, DATA, 4, **options)
    loader.index_with(Vocabulary.from_instances(loader.iter_instances()))
    return loader


def ids(loader):
    return [[each["id"] for each in batch["metadata"]] for batch in loader]


def tensors(batch):
    return {key: value for key, value in batch.items() if key != "metadata"}


def test_collate_equals_allennlps_with_our_indexers_and_stock_ones():
    stock = {
        "dataset_reader.token_indexers.lemmas": {"type": "single_id", "feature_name": "lemma_"},
        "dataset_reader.token_indexers.letters": {"type": "characters", "min_padding_length": 3},
    }
    instances = Built("bidaf/exact_lemma", stock, "features.characters(2)").instances()
    expected = Batch(instances).as_tensor_dict()
    torch.testing.assert_close(tensors(collate(instances)), tensors(expected))


def test_the_seed_and_the_epoch_decide_the_order():
    loader = make_loader(shuffle=True)
    first, second = ids(loader), ids(loader)
    assert first != second
    assert len(first) == len(loader) == 4
    assert sorted(key for batch in second for key in batch) == sorted(
        f"f{n + 1}" for n in range(15)
    )
    loader.epoch = 1
    assert ids(loader) == second


@pytest.mark.parametrize("most", [None, 7])
def test_workers_give_the_same_batches(most):
    overrides = {"dataset_reader.max_instances": most}
    alone, shared = make_loader(overrides), make_loader(overrides, num_workers=2)
    assert ids(alone) == ids(shared)
    assert sum(map(len, ids(shared))) == (most or 15)
    torch.testing.assert_close(list(map(tensors, alone)), list(map(tensors, shared)))
    assert len({id(each["passage"].text) for each in shared.iter_instances()}) <= 4


def test_the_stock_loader_takes_our_reader_with_workers():
    built = Built("bidaf/exact_match")
    loader = MultiProcessDataLoader(built.reader, DATA, batch_size=15, num_workers=2)
    loader.index_with(built.vocab)
    assert len(built.model(**next(iter(loader)))["prediction"]) == 15


def test_batches_go_to_the_target_device():
    loader = make_loader()
    loader.set_target_device(torch.device("meta"))
    batch = next(iter(loader))
    assert batch["span_start"].is_meta
    assert batch["passage"]["tokens"]["mask"].is_meta


def test_a_very_long_passage_does_not_pad_a_whole_batch():
    assert batches_by_length([5, MAX_BATCH_TOKENS, 3, 4, 9], 3) == [[2, 3, 0], [4], [1]]
