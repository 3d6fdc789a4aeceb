"""Recipes, the objective, the trainer and checkpoints."""
