"""The belief: fits, following new evidence between them, and calibration."""
