"""SAS-SemiUNet++'s data, losses and scores."""
