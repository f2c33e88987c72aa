"""The peers, each a program of its own that imports only what that peer needs."""
