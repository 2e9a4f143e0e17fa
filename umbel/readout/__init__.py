"""From a global model and a site's own graph to a class for each node. Arrays in, arrays out."""
