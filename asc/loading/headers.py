"""Asks the preprocessor which files a source reads, and works out where else it looked for them."""

import os
import re
import time
from collections.abc import Iterator, Sequence

from asc.loading.driver import Driver
from asc.loading.fingerprints import Product, contents_of, fingerprint
from asc.loading.flags import Option, flatten, values_of

# A line marker with its flags, or an #include as -dI repeats it, with its macros expanded.
_STEP = re.compile(rb'^#(?: \d+ "(.*)"([ \d]*)$|(?:include(?:_next)?|import) *(["<].*?[">]))', re.MULTILINE)
_ENTERS, _RETURNS, _IS_SYSTEM = b"1", b"2", b"3"
_PROBE = re.compile(rb'__has_include(?:_next)?\s*\(\s*(["<].*?[">])?')
_SEARCHED_FOLDERS = re.compile(
    rb'^#include "\.\.\." search starts here:$(.*)^End of search list', re.M | re.S
)
_ABSENT_FOLDER = re.compile(rb'^ignoring (?:nonexistent|duplicate) directory "(.*)"$', re.MULTILINE)
_EMBEDS = re.compile(rb"^[ \t]*#[ \t]*embed\b|__has_embed", re.MULTILINE)


def scan_headers(driver: Driver, source: Sequence[str], options: Sequence[Option]) -> Product:
    """The preprocessed text and its inputs. `source` is the arguments that name it, with its path last."""
    began, output = time.time_ns(), driver.scratch("scan.i")
    flags = [word for word in flatten(options) if word != "-P"]
    outcome = driver.run(["-E", "-dI", "-v", *source, *flags, "-o", output], english=True)
    text, listing = contents_of(output), _SEARCHED_FOLDERS.search(outcome.stderr)
    if outcome.returncode or not listing:
        return Product(text, None)
    listed = [line[1:] for line in listing[1].splitlines() if line.startswith(b" ")]
    folders = list(map(os.fsdecode, [*listed, *_ABSENT_FOLDER.findall(outcome.stderr)]))
    files, requests = _follow(text, source[-1])
    requests |= {("", b'"%s"' % os.fsencode(name)) for name in values_of(options, "-include", "-imacros")}
    for file, is_system in files.items():
        contents = contents_of(file)
        probes = _PROBE.findall(contents)
        if not is_system and (b"" in probes or _EMBEDS.search(contents)):
            return Product(text, None)  # it may name files that the output does not show
        requests |= {(file, name) for name in probes if name}
    sought = [path for request in requests for path in _places(*request, folders)]
    return Product(text, fingerprint(files, sought, began))


def _follow(text: bytes, source: str) -> tuple[dict[str, bool], set[tuple[str, bytes]]]:
    """Whether each file is the system's, and each #include with the file that has it."""
    files, requests, stack = {source: False}, set(), [source]
    for marked, flags, name in _STEP.findall(text):
        if name:
            requests.add((stack[-1], name))
        elif _ENTERS in flags:
            stack.append(os.fsdecode(marked.decode("unicode_escape").encode("latin-1")))
            if not stack[-1].startswith("<"):  # as <built-in> does
                files[stack[-1]] = _IS_SYSTEM in flags
        elif _RETURNS in flags and len(stack) > 1:
            stack.pop()
    return files, requests


def _places(includer: str, name: bytes, folders: list[str]) -> Iterator[str]:
    """A name in quotes is also sought beside the file that asks for it."""
    beside = [os.path.dirname(includer)] if name.startswith(b'"') else []
    return (os.path.join(folder, os.fsdecode(name[1:-1])) for folder in (*beside, *folders))
