"""The exchange through files, for sites that share no server."""
