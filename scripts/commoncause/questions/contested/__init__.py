"""What becomes of the three claims that differ, under other readings of the paper?"""

FILES = ("writer_shares.py", "contested.py")
