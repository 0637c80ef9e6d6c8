"""What a page of Markdown holds besides prose: examples, formulas, and names of source code."""

import inspect
import re
from collections.abc import Callable
from pkgutil import resolve_name
from textwrap import dedent
from typing import Any


def fences(language: str) -> re.Pattern[str]:
    """Matches each fenced block of one language. Group 1 is its content."""
    return re.compile(rf"^```{language}\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def rewritten(markdown: str, language: str, rewrite: Callable[[str], str]) -> str:
    """The page, with each block of one language replaced by what its content turns into."""
    return fences(language).sub(lambda block: rewrite(block[1]), markdown)


def examples(markdown: str) -> list[str]:
    return fences("python").findall(markdown)


def run_examples(markdown: str, title: str) -> dict[str, Any]:
    """Run a page's examples as one program, and return its variables."""
    variables: dict[str, Any] = {"__name__": "__main__"}
    exec(compile("\n".join(examples(markdown)), f"examples of {title}", "exec"), variables)
    return variables


def listings(names: str) -> str:
    """The source of some of the reference's functions or classes, such as `gain.Newton.step`."""
    blocks = []
    for name in names.split():
        module, _, member = name.partition(".")
        source = dedent(inspect.getsource(resolve_name(f"bonsai.reference.{module}:{member}")))
        blocks.append(f'```python title="reference/{module}.py: {member}"\n{source}```')
    return "\n\n".join(blocks)
