"""Keys on a command line, where an option makes a key of its value. A masked command cannot be rerun, so an option
that has other meanings, as `-p` has, counts only after a program that takes a password so, or with a value like one."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from carnet.base.secrets import KEY_NAME, MASK, SHORTEST_KEY, Keys, is_secret_variable, scrubbed, spellings

_SECRET_OPTION = re.compile(rf"(?i)--?[\w-]{{0,40}}{KEY_NAME}")
_DOUBTFUL_OPTION = re.compile(r"--(?:[\w-]+[-_])?(?:key|pass|pwd?|auth)")
_USER_OPTIONS = {"-u", "-U", "--user", "--proxy-user", "--auth"}
_USER = re.compile(r"[\w.@\\-]+:(?!//|\d{1,5}$)(?=.)")
_ATTACHED_PASSWORD = re.compile(r"mysql\w*|mariadb[\w-]*|7z\w?|(?:un)?rar")
_PASSWORD_OPTIONS = {
    **dict.fromkeys(["sshpass", "mongo", "mongosh", "mongodump", "mongoexport", "login"], "-p"),
    **dict.fromkeys(["sqlcmd", "bcp", "zip", "unzip"], "-P"),
    "redis-cli": "-a",
}
_TAKES_NO_PASSWORD = re.compile(r"sort|find|rsync|tar|cp|scp|mkdir|ls|ps|perl|git|gcc|g\+\+|sbatch|srun|docker|podman")
_SHELL_WORD = re.compile(r"""(?:[^\s;&|()<>'"\\]|\\.|'[^']*+'|"(?:[^"\\]|\\.)*+")++|(?<!\\)[;&|()\n]""")
_DEEPEST = 4

Span = tuple[int, int]


def scrubbed_command(words: Sequence[str], keys: Keys | None = None) -> list[str]:
    """The words, with MASK in place of each key. A word may itself be a command, as after `sh -c`."""
    return [scrubbed(_masked(word, spans), keys) for word, spans in zip(words, _spans(words), strict=True)]


def scrubbed_line(line: str, keys: Keys | None = None) -> str:
    """The same for a line that a shell would read."""
    return scrubbed(_masked(line, list(_line_spans(line))), keys)


def keys_in_command(words: Sequence[str]) -> frozenset[str]:
    """For masking them in what the command prints."""
    found = (word[start:end] for word, spans in zip(words, _spans(words), strict=True) for start, end in spans)
    return spellings(key for key in found if len(key) >= 3 and MASK.split()[0] not in key)


def _masked(text: str, spans: list[Span]) -> str:
    for start, end in reversed(spans):
        text = text[:start] + MASK + text[end:]
    return text


def _spans(words: Sequence[str], depth: int = 0) -> Iterator[list[Span]]:
    """Where the keys are in each word."""
    program = before = ""
    for word in words:
        option, equals, value = word.partition("=")
        is_line = " " in word and depth < _DEEPEST
        if is_line and re.fullmatch("-[a-z]*c", before):
            yield list(_line_spans(word, depth + 1))
        elif not word.startswith("-") and (start := _key_start(program, before, word)) is not None:
            yield [(start, len(word))]
        elif equals and (start := _key_start(program, option, value)) is not None:
            yield [(len(option) + 1 + start, len(word))]
        elif re.match(r"-[A-Za-z]", word) and (start := _key_start(program, word[:2], word[2:], True)) is not None:
            yield [(2 + start, len(word))]
        else:
            yield list(_line_spans(word, depth + 1)) if is_line else []
        name = word.rpartition("/")[2]
        # The last program that is known, as in `docker exec db mysql` and `sudo curl`.
        if (
            name in (*_PASSWORD_OPTIONS, "curl")
            or _ATTACHED_PASSWORD.fullmatch(name)
            or _TAKES_NO_PASSWORD.fullmatch(name)
        ):
            program = name
        elif program == "sshpass" and before.startswith("-p"):
            program = ""
        before = word if word.startswith("-") else ""


def _key_start(program: str, option: str, value: str, attached: bool = False) -> int | None:
    """Where a key begins in an option's or a variable's value, if it holds one."""
    if not (option and value):
        return None
    if _SECRET_OPTION.fullmatch(option) or (re.fullmatch(r"[A-Z\d_]+", option) and is_secret_variable(option)):
        # In research on language models, `--token Paris` is seldom a key.
        return None if option.lower().endswith("token") and len(value) < SHORTEST_KEY else 0
    is_attached_p = attached and option == "-p"
    if option == _PASSWORD_OPTIONS.get(program) or (is_attached_p and _ATTACHED_PASSWORD.fullmatch(program)):
        return 0
    if _TAKES_NO_PASSWORD.fullmatch(program):
        return None
    if option in _USER_OPTIONS and (user := _USER.match(value)):
        return user.end()
    is_doubtful = (is_attached_p and "=" not in value) or _DOUBTFUL_OPTION.fullmatch(option)
    return 0 if is_doubtful and _could_be_a_key(value) else None


def _could_be_a_key(value: str) -> bool:
    """Not a number, a word, a column's name or a file."""
    plain = r"[\d.,:-]{1,15}|[A-Z]?[a-z]{1,15}(?:[_.:-][a-z]{1,15})*|[.~]*/.*|.*\.[a-z]{2,4}"
    return len(value) >= 6 and not re.fullmatch(plain, value) and not os.path.exists(value)  # noqa: PTH110


def _line_spans(line: str, depth: int = 0) -> Iterator[Span]:
    commands: list[list[re.Match[str]]] = [[]]
    for typed in _SHELL_WORD.finditer(line):
        if typed[0] in ";&|()\n":
            commands.append([])
        else:
            commands[-1].append(typed)
    for command in commands:
        words = [shlex.split(typed[0])[0] if re.search(r"""['"\\]""", typed[0]) else typed[0] for typed in command]
        for typed, word, spans in zip(command, words, _spans(words, depth), strict=True):
            is_source = line.startswith("(", typed.end()) or re.fullmatch(r"[\w=.]+\[.*\]", typed[0])
            at = typed.start()
            for start, end in () if is_source else spans:
                key = word[start:end]
                if key[0] in "$`{" and "'" not in typed[0]:  # `$NAME` and `{name}` only say where a key is.
                    continue
                if (found := line.find(key, max(at, typed.start() + start), typed.end())) < 0:
                    yield at, typed.end()  # Quoting cuts through it, so the rest of the word goes.
                    break
                yield found, (at := found + len(key))
