"""Flower as a transport: its messages, their delivery, and launching runs."""
