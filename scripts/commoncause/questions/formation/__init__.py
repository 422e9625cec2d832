"""When does each part of the mechanism appear?"""

FILES = ("snapshots.py", "formation.py")
