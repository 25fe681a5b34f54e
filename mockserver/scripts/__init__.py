"""What the fake is to say: turns, scripts and the builders that make them."""
