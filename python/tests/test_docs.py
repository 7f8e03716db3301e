import doctest
import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)


def test_the_manuals_examples(clang, monkeypatch):
    monkeypatch.chdir(clang((DOCS / "examples/saxpy.cl").read_text(), name="saxpy").parent)
    (program,) = (block for block in blocks("../README.md", "python") if "@triton.jit" not in block)
    exec(program, {})
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks("python.md", "pycon")), {}, "python.md", None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert not failed and tried > 10
