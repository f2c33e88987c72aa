"""A model behind HTTP. Only `server` can be imported without the extra `serve`."""
