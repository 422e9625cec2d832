"""What becomes of the three contested claims, under other readings of the paper?"""

FILES = ("writer_shares.py", "contested.py")
