"""SAUF-Net's data, losses and scores."""
