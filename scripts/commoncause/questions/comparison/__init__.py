"""How do a sweep's cells compare, in the questions for any net?"""

FILES = ("comparison.py",)
