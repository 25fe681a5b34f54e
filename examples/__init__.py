"""Agent loops to try stopreason on."""
