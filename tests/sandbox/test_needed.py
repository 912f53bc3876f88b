import ast

import pytest

from grader.sandbox.needed import needed_statements

# Each statement that `best` needs ends in a comment.
NOTEBOOKS = {
    "training on the same data": """
import numpy as np  #
import matplotlib.pyplot as plt
def train(X): return [np.sum(X) for _ in range(10**9)]
X = np.ones(3)  #
history = train(X)
plt.plot(X, history)
best = np.mean(X)  #
print(best)
""",
    "changes in place": """
table = load()  #
labels = table.pop("label")  #
table["a"] = 1  #
table.b -= 1  #
shuffle(table)  #
copy = table + 1
best = table  #
""",
    "functions that change things": """
def setup(): global scale; scale = 2  #
def centre(X): X -= 1  #
def prepare(X): centre(X)  #
def look(X): print(X)
setup()  #
X = 1  #
prepare(X)  #
look(X)
best = X * scale  #
""",
    "a change through another name": """
X = load()  #
column = X[:, 0]  #
column -= 1  #
for row in X: row[0] = 1  #
best = X  #
""",
    "a local of the same name": """
def f(X, scale=SCALE): return X * scale  #
SCALE = 2  #
X = slow()
best = f(1)  #
""",
    "the global generator": """
import numpy as np  #
np.random.seed(1)  #
first = np.random.rand()  #
best = np.random.rand()  #
later = np.random.rand()
""",
}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_what_an_answer_needs(name):
    lines = NOTEBOOKS[name].split("\n")
    needed = needed_statements(ast.parse(NOTEBOOKS[name]).body, ["best"])
    found = [lines[number - 1] for number in sorted(statement.lineno for statement in needed)]
    assert found == [line for line in lines if line.endswith("#")]
