"""How well one part of an image predicts the other."""
