"""What only maintainers run: publishing models, and renewing the manual's results."""
