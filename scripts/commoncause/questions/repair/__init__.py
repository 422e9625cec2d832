"""Why does the held-out answer fall short, and what brings it back?"""

FILES = ("refits.py", "repair.py")
