import pytest

from carnet.features.models.thinking import Splitter


def split(pieces):
    splitter, shown = Splitter(), {"thinking": "", "answer": ""}
    for update in [*(update for piece in pieces for update in splitter.feed(piece)), *splitter.close()]:
        shown[update.channel] = update.text if update.replaces else shown[update.channel] + update.text
    assert (shown["thinking"].strip(), shown["answer"]) == (splitter.thinking, splitter.answer)
    return splitter.thinking, splitter.answer, splitter.unclosed


def outcomes(text):
    return {split(text), *(split([text[:cut], text[cut:]]) for cut in range(len(text)))}


@pytest.mark.parametrize(
    "form",
    [
        "[THINK]{}[/THINK]{}",
        "{}[/THINK]{}",
        "<|channel>thought\n{}<channel|>{}",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
        "<|start|>assistant<|channel|>analysis<|message|>{}<|start|>assistant<|channel|>final<|message|>{}",
        "analysis{}assistantfinal{}",
        "<seed:think>{}</seed:think>{}",
        "<mm:think>{}</mm:think>{}",
        "<ifm|think>{}</ifm|think>{}",
        "◁think▷{}◁/think▷{}",
        "{}<|close|>think<|sep|><|open|>response<|sep|>{}<|close|>response<|sep|><|close|>message<|sep|>",
        "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
        "{}<|END_THINKING|><|START_TEXT|>{}<|END_TEXT|>",
        "<think>{}</think><response>{}</response>",
        "Here is my thought process:\n{}\nHere is my response:\n{}",
        "{}\n</thought>\n\n{}",
        "<thinking>{}</thinking>{}",
        "<|inner_prefix|>{}<|inner_suffix|>{}",
        "<|begin_of_thought|>{}<|end_of_thought|>\n<|begin_of_solution|>{}<|end_of_solution|>",
        "{}\n[BEGIN FINAL RESPONSE]\n{}[END FINAL RESPONSE]<|end|>",
        " to=self<|message|>{}<|eom|><|start|>assistant to=user<|message|>{}<|eot|>",
        "<|content_thinking|>{}<|end_message|><|message_model|><|content_text|>{}<|end_message|>",
        "<think></think>\n<think>{}</think>{}",
    ],
)
def test_each_models_thinking_is_split_from_its_answer_wherever_the_text_is_cut(form):
    assert outcomes(form.format("Is a[0] < 5?", "4 <")) == {("Is a[0] < 5?", "4 <", False)}


@pytest.mark.parametrize(
    "text",
    [
        "Here is my thought process: add them, so 4.",
        "Thanks. Here is my response: 4",
        "Here are my reasoning steps: add them, so 4.",
        "analysis of variance",
        "4<|end|>",
        "Mistral writes [THINK]this[/THINK].",
        "It ends in `<channel|>`.",
        "<response>4</response>",
        " [TH",
    ],
)
def test_an_answer_that_only_resembles_thinking_is_kept_whole(text):
    assert outcomes(text) == {("", text, False)}


def test_a_block_is_closed_only_by_its_own_tag():
    assert outcomes("[THINK]a</think>b") == {("a</think>b", "", True)}
    assert outcomes("Use [THINK]?</think>No") == {("Use [THINK]?", "No", False)}
