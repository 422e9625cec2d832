"""Does a model ignore what the graph screens off, and does it explain away?"""

FILES = ("shifts.py", "independence.py")
