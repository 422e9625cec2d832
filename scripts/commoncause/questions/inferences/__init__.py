"""Which inferences does a model make in any net, and does it make the held-out one?"""

FILES = ("after_sets.py", "inferences.py")
