"""Generating designs, the replication engine and the robustness check."""
