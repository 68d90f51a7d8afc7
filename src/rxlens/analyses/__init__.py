"""One folder for each analysis. They never import one another; `api` joins them."""
