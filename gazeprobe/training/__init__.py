"""Recipes, and the training loop that follows one."""
