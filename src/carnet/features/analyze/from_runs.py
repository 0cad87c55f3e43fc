"""Analysing a run: the fields that it fills in, and the caveats about its model and prompt."""

from typing import Any

from carnet.base.errors import BadInput
from carnet.base.model import validated
from carnet.base.progress import Watcher
from carnet.core.items import expect
from carnet.core.notebook import Study
from carnet.features.analyze.method import Method, Request, controls, warnings_that_hold
from carnet.features.analyze.requests import Activations
from carnet.features.analyze.service import Report
from carnet.features.runs.run import Run
from carnet.views.blocks import Note

RECOMPUTED = "A run captures no activations, so these are recomputed from its text."
_UNQUANTISED = ("f32", "f16", "bf16", "float32", "float16", "bfloat16")


def fields_from(run: Run, method: Method) -> dict[str, Any]:
    """What a run fills in of a method's form."""
    identity = run.identity
    on_hub = identity.repo and "@".join(filter(None, [identity.repo, identity.revision]))
    # A form would cut a prompt of several lines into several prompts, so that one is left to the run.
    whole = {
        name: value for name, value in _prompts(run, method).items() if value == run.prompt or "\n" not in run.prompt
    }
    fields = {"run": run.id, "chat": True, **whole}
    fields |= {"model": on_hub or run.model} if method.needs_worker else {}
    return {name: value for name, value in fields.items() if value and name in method.request.model_fields}


def completed(request: Request, run: Run, method: Method) -> Request:
    """A request that leaves out its prompt takes the run's, by default in the chat template."""
    if not method.takes_run or getattr(request, name := method.takes_run[0]):
        return request
    given = request.model_dump(exclude_unset=True)
    return validated(method.request, {"chat": True, **given, name: _prompts(run, method)[name]})


def departures(request: Request, run: Run, method: Method) -> list[Note]:
    """How the text that a method of prompts reads differs from what the run was sent."""
    if not method.takes_run:
        return []
    name = method.takes_run[0]
    doubts = {
        "The prompt here is not the run's own.": getattr(request, name) != _prompts(run, method)[name],
        "The run's system instruction and earlier turns are left out here.": run.settings.system or run.settings.turns,
    }
    return warnings_that_hold(doubts)


def _prompts(run: Run, method: Method) -> dict[str, Any]:
    taking = (control for control in controls(method.request) if control.name in method.takes_run)
    return {control.name: [run.prompt] if control.many else run.prompt for control in taking}


def conversation_to_read(study: Study, request: Activations, watch: Watcher) -> dict[str, Any]:
    if bool(request.prompt) == bool(request.run):
        raise BadInput("Give either a prompt or a run.")
    if request.system and (request.run or not request.chat):
        raise BadInput("A system instruction goes only with a prompt in the chat template.")
    if not request.run:
        return {}
    run = expect(Run, study.notebook.get(request.run))
    # A record may be a stranger's, so it sets no other argument of the template.
    switches, mode = run.settings.extra.get("chat_template_kwargs"), run.settings.thinking
    thinking = {} if mode == "default" else {"enable_thinking": mode != "off"}
    if isinstance(switches, dict) and "enable_thinking" in switches:
        thinking["enable_thinking"] = bool(switches["enable_thinking"])
    return {"messages": run.settings.messages(run.prompt), "variables": thinking}


def caveats(run: Run, report: Report) -> list[Note]:
    served = run.identity
    if served.quantisation and served.quantisation.lower() not in _UNQUANTISED:
        weights = f"These weights differ from those that served it, which were quantised to {served.quantisation}."
    elif (served.weights_sha256 and served.weights_sha256 == report.weights_sha256) or (
        served.revision and served.revision == report.revision
    ):
        return [Note(text=f"{RECOMPUTED} These are the weights that served it.")]
    elif served.repo and served.revision:
        weights = f"These weights may differ from those that served it: {served.repo} at {served.revision[:12]}."
    else:
        weights = f"It is not known whether these are the weights that served it, as {run.model or 'no named model'}."
    return [Note(text=RECOMPUTED), Note(text=weights, warns=True)]
