"""`hf:NAME`: held to transformers' plain `generate`, and read by OpenAI's own client."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import tiny_models
from support.commands import eventually

import carnet as library
from carnet.store.record import Author

torch = pytest.importorskip("torch", reason="needs the analyze extra")
openai = pytest.importorskip("openai")

from carnet.features.analyze.serving_worker import ModelServer  # noqa: E402
from carnet.features.models.weights import read_weights  # noqa: E402

PROMPTS = ["John", "The cat sat on the mat .", "Paris is in", "When John and Mary went to the store , John gave a bag"]


@pytest.fixture
def serve():
    servers = []

    def serve(model):
        servers.append(server := ModelServer(model, "tiny", 0, "key"))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key="key", max_retries=0)

        def ask(prompt, max_tokens=12, temperature=0, key="key", **options):
            messages = [{"role": "user", "content": prompt}]
            options |= {"max_tokens": max_tokens, "temperature": temperature}
            return client.with_options(api_key=key).chat.completions.create(model="tiny", messages=messages, **options)

        return ask

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def plainly(model, prompt, count, **options):
    """The words and their log-probabilities."""
    ids = torch.tensor([model.encode(prompt, chat=bool(model.tokenizer.chat_template))])
    options |= {"max_new_tokens": count, "output_logits": True, "return_dict_in_generate": True, "eos_token_id": 2}
    made = model.network.generate(ids, attention_mask=torch.ones_like(ids), **options)
    tokens = [token for token in made.sequences[0, ids.shape[1] :].tolist() if token != 2]
    logprobs = [float(logits[0].log_softmax(-1)[token]) for logits, token in zip(made.logits, tokens, strict=False)]
    return model.tokenizer.convert_ids_to_tokens(tokens), logprobs


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gemma2", "bloom", "lfm2"])
def test_requests_of_unequal_lengths_in_one_batch_get_what_plain_generate_gives_each(serve, architecture):
    model, rows = tiny_models.tiny(architecture), []
    requests = list(zip(PROMPTS, [3, 14, 9, 6], strict=True))
    expected = [plainly(model, *request) for request in requests]
    model.layers[0].register_forward_pre_hook(lambda *_: rows.append(model._batch))
    ask = serve(model)
    ask("John", 1)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda request: ask(*request, logprobs=True).choices[0], requests * 3))

    assert max(rows) > 1
    for reply, (words, logprobs) in zip(replies, expected * 3, strict=True):
        assert reply.message.content.split() == words
        assert [token.logprob for token in reply.logprobs.content] == pytest.approx(logprobs, abs=1e-4)


def test_a_seed_draws_what_plain_generate_draws_whatever_runs_beside_it(serve):
    model, expected = tiny_models.tiny(), []
    for seed, prompt in enumerate(PROMPTS):
        torch.manual_seed(seed)
        expected.append(plainly(model, prompt, 12, do_sample=True, temperature=1.5, top_p=0.9, top_k=20)[0])
    ask = serve(model)

    def drawn(seed):
        reply = ask(PROMPTS[seed], temperature=1.5, top_p=0.9, seed=seed, extra_body={"top_k": 20})
        return reply.choices[0].message.content.split()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(drawn, range(4))) == expected


def test_a_stream_ends_before_a_stop_that_spans_tokens_and_gives_its_usage(serve):
    ask, endless = serve(tiny_models.tiny()), {"extra_body": {"ignore_eos": True}}
    whole = ask("John", **endless)
    text = whole.choices[0].message.content
    stop = " ".join(text.split()[4:6])

    *chunks, last = ask("John", stop=stop, stream=True, **endless)

    assert (whole.choices[0].finish_reason, whole.usage.completion_tokens) == ("length", 12)
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == text.partition(stop)[0]
    assert (chunks[-1].choices[0].finish_reason, last.usage.prompt_tokens) == ("stop", 6)


def test_a_base_model_continues_the_text_up_to_its_context_and_refusals_name_their_cause(serve):
    model = tiny_models.tiny("gpt2", n_positions=16)
    model.tokenizer.chat_template = None
    ask = serve(model)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda prompt: ask(prompt, 99, extra_body={"ignore_eos": True}), PROMPTS))

    assert [(reply.usage.prompt_tokens, reply.usage.total_tokens) for reply in replies] == [
        (len(prompt.split()), 16) for prompt in PROMPTS
    ]
    with pytest.raises(openai.BadRequestError, match="reads 16"):
        ask("cat " * 17)
    with pytest.raises(openai.BadRequestError, match="frequency_penalty"):
        ask("cat", frequency_penalty=1)
    with pytest.raises(openai.AuthenticationError):
        ask("cat", key="another")


def test_hanging_up_ends_the_generation(serve):
    model, passes = tiny_models.tiny(max_position_embeddings=10**6), []
    model.checkpoint = lambda: passes.append(1)
    with serve(model)("John", 10**5, stream=True, extra_body={"ignore_eos": True}) as stream:
        next(stream)

    def is_idle():
        before = len(passes)
        threading.Event().wait(0.2)
        return len(passes) == before

    eventually(is_idle)


def test_runs_and_comparisons_name_a_folder_and_record_its_weights(tiny_model, study, carnet, client, stops_services):
    name = f"hf:{tiny_model}"
    expected = [plainly(tiny_models.tiny(), prompt, 5)[0] for prompt in PROMPTS]

    run = library.run(study, PROMPTS[0], model=name, max_tokens=5)
    revision = library.run(study, PROMPTS[1], revise=run.id)
    cases = [{"text": prompt} for prompt in PROMPTS]
    compared = library.comparisons.run(study, cases, {"plain": "{text}"}, model=name, max_tokens=5, score="none")

    assert [run.answer.split(), revision.answer.split()] == expected[:2]
    assert run.identity.weights_sha256 == read_weights(tiny_model, lambda _: None).sha256
    assert (run.identity.quantisation, run.identity.batched) == ("none (float32)", None)
    rows = library.comparisons.rows(study.notebook, compared.id)
    assert [row["answer"].split() for row in rows] == expected
    assert study.notebook.get(rows[0]["run"]).identity.batched == 4
    assert carnet("models", "list").stdout.split() == [name, "running"]
    assert f"<h3>{name}</h3>" in client.get("/models").text
    assert len(carnet.json("models stop", name)) == 1
    assert carnet.json("models list") == []


def test_an_agent_can_neither_download_nor_start_a_model(tiny_model, study):
    agents = study.notebook.acting_as(Author(name="analyst", role="agent")).study(study.id)

    with pytest.raises(library.CarnetError, match="A person can download it"):
        library.run(agents, "Hello", model="hf:lab/absent")
    with pytest.raises(library.CarnetError, match="A person can start it"):
        library.comparisons.run(agents, [{"text": "Hello"}], {"plain": "{text}"}, model=f"hf:{tiny_model}")
