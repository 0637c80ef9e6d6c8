"""A Python script that repeats a comparison. It needs NumPy and the two backends, not the gate."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

LARGEST_LITERAL = 2000  # cells; a larger array goes into a file


def script(expected, actual):
    """Run both, and assert what the gate asserts."""
    writer = Writer()
    writer.run("expected", expected)
    writer.run("actual", actual)
    modules = sorted({run.backend.module for run in (expected, actual)})
    lines = [
        "from math import inf, nan",
        "import numpy as np",
        *["from scipy import sparse"] * any("sparse." in line for line in writer.lines),
        *(f"import {module}" for module in modules),
        *writer.lines,
        "assert actual.to_bytes() == expected.to_bytes(), 'the models differ'",
        "assert actual.eval_history == expected.eval_history, 'the metrics differ'",
        "for ours, theirs in zip(expected_predictions, actual_predictions):",
        "    assert np.array(ours).tobytes() == np.array(theirs).tobytes(), 'predictions differ'",
    ]
    return "".join(f"{line}\n" for line in lines)


class Writer:
    """Collects statements. An array that is used twice is written once."""

    def __init__(self):
        self.lines = []
        self.names = {}

    def run(self, name, run):
        self.fit(name, run.backend, run.case)
        calls = [
            f"{name}.predict({self.arguments([X], keywords | run.predict_options)})"
            for X, keywords in run.case.queries
        ]
        self.lines.append(f"{name}_predictions = [{', '.join(calls)}]")

    def fit(self, name, backend, case):
        arguments = self.arguments([case.params, case.X, case.y], case.arguments | backend.options)
        if case.earlier:
            self.fit(name, backend, case.earlier)
            arguments += f", init_model={name}"
        self.lines.append(f"{name} = {backend.module}.train({arguments})")

    def arguments(self, positional, keywords):
        named = [f"{key}={self.expression(value)}" for key, value in keywords.items()]
        return ", ".join([*map(self.expression, positional), *named])

    def expression(self, value):
        if sparse.issparse(value):
            return f"sparse.{type(value).__name__}({array_expression(value.toarray())})"
        if isinstance(value, np.ndarray):
            if id(value) not in self.names:
                self.names[id(value)] = f"array_{len(self.names)}"
                self.lines.append(f"{self.names[id(value)]} = {array_expression(value)}")
            return self.names[id(value)]
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.expression, value))}]"
        return repr(value)


def array_expression(array):
    """The same bits in the same layout. Python's spelling of a float is exact."""
    if array.size <= LARGEST_LITERAL:
        order = "C" if array.flags.c_contiguous else "F"
        return f"np.array({array.tolist()}, {str(array.dtype)!r}, order={order!r})"
    path = Path(tempfile.mkdtemp(prefix="bonsai-gate-")) / "array.npy"
    np.save(path, array)
    return f"np.load({str(path)!r})"
