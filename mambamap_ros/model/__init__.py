"""The MambaMap network and its files."""
