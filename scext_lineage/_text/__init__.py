"""What users read: messages, and the description of shared parameters."""
