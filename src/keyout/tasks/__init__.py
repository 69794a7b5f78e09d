"""What a model can predict. Each kind of task owns its fit, its graph, its columns and its figures.

`contract` says what a task is. To add a kind, write its module and list it here.
"""

from keyout.tasks.category import Category
from keyout.tasks.contract import Task
from keyout.tasks.flag import Flags
from keyout.tasks.number import Numbers
from keyout.tasks.taxon import Taxon

KINDS: list[type[Task]] = [
    Taxon,
    Category,
    Flags,
    Numbers,
]
"""In the order of their columns. A label goes to the first kind that can learn it."""
