"""One compiled update for each model-free method."""
