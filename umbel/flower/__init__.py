"""All that knows Flower: its strategies, its messages, and launching runs."""
