import pytest
from support.tiny_models import network

from carnet.base.progress import unwatched
from carnet.features.analyze.requests import Intervention, Patch

torch = pytest.importorskip("torch", reason="needs the analyze extra")

from tokenizers import Regex, Tokenizer, models, pre_tokenizers  # noqa: E402
from transformers import PreTrainedTokenizerFast  # noqa: E402

from carnet.features.analyze.intervening import intervene  # noqa: E402
from carnet.features.analyze.loaded import Loaded  # noqa: E402
from carnet.features.analyze.patching import patch  # noqa: E402

WORDS = ["?", "Mary", " Mary", "John", " John", " to"]


@pytest.fixture
def model():
    """It expects “ Mary” with a space, and “John” without."""
    words = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.Split(Regex(r" ?\w+"), "isolated")
    biased = network("phi")
    biased.lm_head.bias.data[[WORDS.index(" Mary"), WORDS.index("John")]] = 20
    return Loaded(biased, PreTrainedTokenizerFast(tokenizer_object=words))


def warnings(found):
    return [block.text for block in found.blocks if block.block == "note" and block.warns and "space" in block.text]


def test_patching_names_the_spaced_token_only_where_it_is_far_likelier(model):
    request = Patch(model="any", clean="Mary to", corrupt="John to", answer="Mary", foil="John")

    [warning] = warnings(patch(model, request, unwatched))

    assert "The answer is “Mary”, and “ Mary”" in warning


@pytest.mark.parametrize(("target", "count"), [("Mary", 1), (" Mary", 0), ("John", 0)])
def test_an_intervention_warns_of_a_target_that_lacks_its_space(model, target, count):
    request = Intervention(model="any", prompts=["John to"], target=target, action="scale", new_tokens=0)

    assert len(warnings(intervene(model, request, unwatched))) == count
