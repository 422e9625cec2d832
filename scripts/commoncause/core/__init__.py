"""What every stage uses: errors, files, storage, provenance and random numbers."""
