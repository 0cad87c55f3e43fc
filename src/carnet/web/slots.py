"""The named places in shared pages that features fill.

A page says `{{ slot("nav_work") }}`. A feature's `templates/slots.html` has a block of that name, which sees the page's
variables and the slot's arguments. Blocks come in the order of the features, but `nav_work_1` comes before
`nav_work_2`, and both before any without a number.
"""

import re
from collections import defaultdict
from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, Template, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from carnet.core.features import folders


@cache
def blocks_by_slot(environment: Environment) -> dict[str, list[tuple[Template, str]]]:
    loaders = (FileSystemLoader(folder) for folder in folders("templates") if (folder / "slots.html").is_file())
    files = (loader.load(environment, "slots.html", environment.globals) for loader in loaders)
    blocks = [(template, block) for template in files for block in template.blocks]
    found = defaultdict(list)
    for template, block in sorted(blocks, key=lambda each: each[1][-1] if each[1][-1].isdigit() else "last"):
        found[re.sub(r"_\d$", "", block)].append((template, block))
    return dict(found)


@pass_context
def slot(context: Context, name: str, **arguments: Any) -> Markup:
    pieces: list[str] = []
    for template, block in blocks_by_slot(context.environment).get(name, ()):
        pieces += template.blocks[block](template.new_context(context.get_all() | arguments))
    return Markup("".join(pieces).strip())
