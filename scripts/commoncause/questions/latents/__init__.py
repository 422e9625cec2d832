"""Is a latent variable's posterior represented, and is that representation used?"""

FILES = ("decoding.py", "latents.py")
