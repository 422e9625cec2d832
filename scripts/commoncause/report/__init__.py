"""The report: one HTML page that holds the whole study."""
