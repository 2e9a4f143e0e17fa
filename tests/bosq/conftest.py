from text_graphs import encoder, fresh_stores, server  # noqa: F401
