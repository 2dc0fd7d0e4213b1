"""Turn what users pass into checked study and target samples."""
