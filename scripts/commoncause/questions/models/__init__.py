"""How did each model do? Every study asks this."""

FILES = ("headline.py", "models.py")
