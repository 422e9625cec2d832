"""The paper's claims, their estimates and the verdicts."""
