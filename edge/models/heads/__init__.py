"""The language in which a model's outputs are described: by users in `model.head`, and by the built-in families."""
