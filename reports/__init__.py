"""Renders a finished result, and keeps what was rendered. Nothing here computes a figure."""
