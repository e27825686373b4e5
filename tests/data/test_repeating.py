from allennlp.common import Params
from allennlp.data import DataLoader

from tests.tiny import DATA, Built

REPEATING = {"type": "qafeatures.data.repeating.RepeatingLoader", "batch_size": 4, "shuffle": True}


def test_an_epoch_is_whole_passes_in_orders_that_the_epoch_decides():
    built = Built("bidaf/baseline")
    params = Params(REPEATING | {"min_batches": 9, "quiet": True})
    loader = DataLoader.from_params(params, reader=built.reader, data_path=str(DATA))
    loader.index_with(built.vocab)

    def epoch():
        return [each.position for batch in loader for each in batch["metadata"]]

    first, second = epoch(), epoch()
    assert (len(loader), sorted(first)) == (12, sorted([*range(15)] * 3))
    assert first[:15] != first[15:30] and first != second
    loader.epoch = 1
    assert epoch() == second
