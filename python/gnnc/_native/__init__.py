"""libgnnc, through ctypes. Nothing here knows torch."""
