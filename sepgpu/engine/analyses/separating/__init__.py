"""Finding the separated lines exactly, and a few columns that separate them."""
