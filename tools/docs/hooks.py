"""MkDocs calls these. They add the README and the figures, and fill in source and formulas."""

import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from tools.docs import figures
from tools.docs.pages import listings, rewritten, run_examples

FROM_THE_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "LICENSE": "licence.md"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.docs_dir).parent
    for name, place in FROM_THE_ROOT.items():
        page = relinked((root / name).read_text("utf-8"))
        files.append(File.generated(config, place, content=page))
    for chapter in sorted(root.glob("docs/guide/*.md")):
        markdown = chapter.read_text("utf-8")
        variables = run_examples(markdown, chapter.name)
        for name in re.findall(r"\]\(figures/(\w+)\.svg\)", markdown):
            picture = figures.as_svg(name, variables)
            files.append(File.generated(config, f"guide/figures/{name}.svg", content=picture))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return rewritten(rewritten(markdown, "source", listings), "math", formulas)


def relinked(markdown: str) -> str:
    """A page of the repository's root, with its links as seen from `docs/`."""
    for name, place in FROM_THE_ROOT.items():
        markdown = markdown.replace(f"]({name})", f"]({place})")
    return markdown.replace("](docs/", "](")


def formulas(latex: str) -> str:
    """Each paragraph as MathML, which a browser sets with no script and no download."""
    lines = (convert(line, display="block") for line in latex.split("\n\n"))
    return f'<div class="formulas">{"".join(lines)}</div>'
