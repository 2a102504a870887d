"""The HTTP API and the console. It needs the extra `web`."""
