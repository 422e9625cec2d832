"""Does attention average and the LayerNorm count, whatever the recipe?"""

FILES = ("mechanism.py", "sweep.py", "beliefs.py")
