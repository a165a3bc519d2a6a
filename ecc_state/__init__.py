"""What ecc remembers: the store, its records and the folder that holds them."""

__version__ = "0.1.0"
