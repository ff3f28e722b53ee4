"""The EM loop, its outcomes and its step sizes."""
