"""The functions that `import commoncause` offers, each a checked front to the library."""
