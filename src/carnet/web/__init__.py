"""The web interface: read-only pages, and the API through which every change goes."""
