"""How each tiny model is made. See make_tiny.py."""
