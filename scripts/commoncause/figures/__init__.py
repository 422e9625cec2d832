"""A module per figure, each with `draw(numbers) -> Figure` and `caption(numbers) -> str`."""
