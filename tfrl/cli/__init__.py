"""The `tfrl` command, and what the experiment scripts share with it."""
