"""The transformer: its parameters (numpy) and its forward pass with hooks (torch)."""
