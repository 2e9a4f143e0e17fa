"""The exchange itself, whatever carries it: uploads and models, the site, and the server."""
