"""The papers' networks. Importing one loads torch."""
