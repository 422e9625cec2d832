"""Does the account survive the tests that the paper left out?"""

FILES = ("checkpoints.py", "clamps.py", "nulls.py", "selection.py", "sigma.py", "interventions.py")
