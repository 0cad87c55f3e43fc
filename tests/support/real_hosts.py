"""Codex, Gemini CLI and opencode as `make test-hosts` installs them, each set only to use a scripted model."""

import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from support.scripted_model import Call

PROGRAMS = Path(__file__).parents[2] / ".build/hosts/node_modules/.bin"


class RealHost:
    def __init__(self, project, home):
        self.project, self.home = project, home

    def run(self, url, prompt):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this through `make test-hosts`."
        self.url = url
        command, variables = self.prepare(url)
        folders = [Path(sys.executable).parent, Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
        env = {"HOME": str(self.home), "PATH": ":".join(map(str, folders)), "DO_NOT_TRACK": "1", **variables}
        return subprocess.run(
            [PROGRAMS / self.name, *command, prompt],
            cwd=self.project,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=280,
        )

    def settle(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)


class Codex(RealHost):
    name = "codex"

    def prepare(self, url):
        self.settle(
            ".codex/config.toml",
            f"""
            model = "scripted"
            model_provider = "scripted"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", env_key = "DUMMY_KEY" }}
            projects."{self.project}".trust_level = "trusted"
            """,
        )
        # The flag stands for the person who trusts the hooks when Codex asks. The sandbox stays on.
        return ["exec", "--dangerously-bypass-hook-trust"], {"DUMMY_KEY": "dummy"}

    def tool(self, name, **arguments):
        return Call(name, arguments, "mcp__carnet")

    def shell(self, line):
        return Call("exec_command", {"cmd": line, "login": False, "yield_time_ms": 30_000})

    def edit(self, path, text):
        old = (self.project / path).read_text().strip()
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{text}\n*** End Patch"
        return self.shell(f"apply_patch <<'END'\n{patch}\nEND")

    def cancelled(self, line):
        reply = yield Call("exec_command", {"cmd": line, "tty": True, "login": False, "yield_time_ms": 1000})
        yield Call("write_stdin", {"session_id": int(re.search(r"session ID (\d+)", reply)[1]), "chars": "\x03"})

    def delegated(self, prompt):
        reply = yield Call("spawn_agent", {"message": prompt}, "multi_agent_v1")
        agent = re.search(r'"agent_id":"(.*?)"', reply)[1]
        yield Call("wait_agent", {"targets": [agent], "timeout_ms": 120_000}, "multi_agent_v1")


class Gemini(RealHost):
    name = "gemini"

    def prepare(self, url):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "tools": {"shell": {"inactivityTimeout": 20}},  # With no person there, only this cancels a command.
        }
        self.settle(".gemini/settings.json", json.dumps(settings))
        self.settle(".gemini/trustedFolders.json", json.dumps({str(self.project): "TRUST_FOLDER"}))
        # The policy stands for the person who approves each command and edit. It says nothing of Carnet's tools.
        self.settle(
            ".gemini/policies/person.toml",
            '[[rule]]\ntoolName = ["run_shell_command", "write_file"]\ndecision = "allow"\npriority = 100\n',
        )
        return ["--model", "gemini-2.5-pro", "--prompt"], {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}

    def tool(self, name, **arguments):
        return Call(f"mcp_carnet_{name}", arguments)

    def shell(self, line):
        return Call("run_shell_command", {"command": line})

    def edit(self, path, text):
        return Call("write_file", {"file_path": path, "content": f"{text}\n"})

    def cancelled(self, line):
        yield self.shell(line)

    def delegated(self, prompt):
        yield Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})


class Opencode(RealHost):
    name = "opencode"

    def prepare(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
            "models": {"scripted": {"limit": {"context": 200_000, "output": 8_000}}},
        }
        settings = {"provider": {"scripted": provider}, "model": "scripted/scripted", "share": "disabled"}
        self.settle(".config/opencode/opencode.json", json.dumps(settings))
        off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        return ["run"], {f"OPENCODE_DISABLE_{what}": "1" for what in off} | {"npm_config_offline": "true"}

    def tool(self, name, **arguments):
        return Call(f"carnet_{name}", arguments)

    def shell(self, line):
        return Call("bash", {"command": line})

    def edit(self, path, text):
        return Call("write", {"filePath": str(self.project / path), "content": f"{text}\n"})

    def cancelled(self, line):
        yield Call("bash", {"command": line, "timeout": 500})

    def delegated(self, prompt):
        yield Call("task", {"description": "Check", "prompt": prompt, "subagent_type": "general"})
