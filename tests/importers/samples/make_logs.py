"""Makes `logs/` by running Inspect AI and lm-eval against a mock on loopback. Run `make log-samples`.

    make_logs.py INSPECT_PYTHON LM_EVAL_PYTHON

The tools run in a scratch folder, with relative paths, so that the logs hold no path of this machine.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
QUIET = ["HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"]
SUMS = [(2, 3), (4, 4), (7, 6), (9, 8), (1, 5), (12, 9)]
TASK = """
task: {name}
dataset_path: json
dataset_kwargs: {{data_files: {{test: sums.jsonl}}}}
test_split: test
doc_to_text: "What is {{{{a}}}} + {{{{b}}}}?"
"""
CHOICES = """
output_type: multiple_choice
doc_to_choice: choices
doc_to_target: gold
metric_list: [{metric: acc}, {metric: acc_norm}]
"""
WRITTEN = """
output_type: generate_until
doc_to_target: "{{a + b}}"
generation_kwargs: {until: ["Q:"], max_gen_toks: 32}
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
filter_list:
  - {name: strict, filter: [{function: regex, regex_pattern: 'is (\\d+)'}, {function: take_first}]}
  - {name: flexible, filter: [{function: regex, regex_pattern: '(\\d+)', group_select: -1}, {function: take_first}]}
"""


def chance(*of):
    return zlib.crc32(repr(of).encode()) % 1000 / 1000


class Mock(BaseHTTPRequestHandler):
    asked = Counter()

    def do_GET(self):
        self.answer({"eos_token": "\0", "bos_token": "\0"})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/detokenize"):
            return self.answer({"prompt": bytes(request["tokens"]).decode()})
        if self.path.endswith("/tokenize"):
            return self.answer({"tokens": list(request["prompt"].encode())})
        if request.get("echo"):
            [tokens] = request["prompt"] if isinstance(request["prompt"][0], list) else [request["prompt"]]
            given = [-chance(request["model"], tokens[: at + 1]) for at in range(len(tokens) + 1)]
            found = {"token_logprobs": given, "top_logprobs": [{"x": 0.0}] * len(given)}
            return self.answer({"choices": [{"index": 0, "text": "", "logprobs": found}]})
        return self.chat(request["model"], request["messages"], request.get("tools"))

    def chat(self, model, messages, tools):
        question = next(one["content"] for one in reversed(messages) if one["role"] == "user")
        a, b = map(int, re.findall(r"\d+", question)[-2:])
        if model == "flaky" and a == 7:
            return self.answer({"error": {"message": "The mock is not allowed to answer."}}, 403)
        self.asked[model, question] += 1
        draw = chance(model, question, self.asked[model, question])
        total = a + b + (draw > (0.8 if model == "large" else 0.5))
        message = {"content": f"The sum is {total}" if a % 3 else f"I get {total}", "reasoning_content": f"Add {b}."}
        reason = "length" if (model, a) == ("small", 4) else "stop"
        if tools and messages[-1]["role"] != "tool":
            function = {"name": "add", "arguments": json.dumps({"x": a, "y": b})}
            message = {"content": "", "tool_calls": [{"id": "call1", "type": "function", "function": function}]}
            reason = "tool_calls"
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
        usage = {"prompt_tokens": 12, "completion_tokens": 5, "total_tokens": 17}
        reply = {"id": "1", "object": "chat.completion", "created": 0, "model": model, "usage": usage}
        return self.answer(reply | {"choices": [choice]})

    def answer(self, body, status=200):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def write_tasks(folder):
    rows = (
        {"a": a, "b": b, "level": "hard" if a + b > 10 else "easy", "choices": ["none at all", str(a + b), "zero"]}
        for a, b in SUMS
    )
    (folder / "sums.jsonl").write_text("".join(json.dumps(row | {"gold": 1}) + "\n" for row in rows))
    (folder / "tasks").mkdir()
    for name, rest in (("sums_choice", CHOICES), ("sums_written", WRITTEN)):
        (folder / f"tasks/{name}.yaml").write_text(TASK.format(name=name) + rest)
    shutil.copy(HERE / "inspect_tasks.py", folder)


def main(inspect_python, lm_eval_python):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_tasks(folder)
        environment = dict.fromkeys(QUIET, "1") | {"HOME": name, "PATH": os.defpath, "MOCK_BASE_URL": url}

        def run(python, *words):
            command = [Path(python).absolute(), *words]
            subprocess.run(command, cwd=folder, env=environment | {"MOCK_API_KEY": "none"}, check=True)

        run(inspect_python, "inspect_tasks.py")
        for model in ("small", "large"):
            for kind, task, options in (
                ("local-completions", "sums_choice", "completions,tokenizer_backend=remote"),
                ("local-chat-completions", "sums_written", "chat/completions --apply_chat_template"),
            ):
                words = f"--model {kind} --tasks {task} --model_args model={model},base_url={url}/{options}"
                words += " --include_path tasks --log_samples --output_path logs/lm-eval"
                run(lm_eval_python, "-m", "lm_eval", *words.split())
        for results in folder.glob("logs/lm-eval/*/results_*.json"):
            found = json.loads(results.read_text().replace(f"{folder}/", ""))
            results.write_text(json.dumps(found | {"pretty_env_info": ""}, indent=2))  # It describes the machine.
        shutil.rmtree(HERE / "logs", ignore_errors=True)
        shutil.copytree(folder / "logs", HERE / "logs")


if __name__ == "__main__":
    main(*sys.argv[1:])
